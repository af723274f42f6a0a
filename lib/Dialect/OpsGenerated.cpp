// The generated op definitions, alone, so that editing a verifier leaves them
// cached.

#include "amp/Dialect/Ops.h"
#include "mlir/IR/Builders.h"

#define GET_OP_CLASSES
#include "amp/Dialect/Ops.cpp.inc"

void amp::AmpDialect::registerOps() {
  addOperations<
#define GET_OP_LIST
#include "amp/Dialect/Ops.cpp.inc"
      >();
}
