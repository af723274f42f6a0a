#ifndef AMP_DIALECT_OPS_TD
#define AMP_DIALECT_OPS_TD

include "amp/Dialect/Base.td"
include "amp/Dialect/ContractionOps.td"
include "amp/Dialect/DataOps.td"
include "amp/Dialect/PointwiseOps.td"
include "amp/Dialect/ReductionOps.td"
include "amp/Dialect/StructureOps.td"

#endif // AMP_DIALECT_OPS_TD
