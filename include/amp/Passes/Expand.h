// Foreign ops that can be written as typed ones once their shapes are known.
#pragma once

#include "amp/Dialect/Ops.h"

namespace amp {

bool hasExpansion(ForeignOp op);
/// Whether the expansion holds a product or a convolution.
bool expandsToContraction(ForeignOp op);
/// What the op's attributes ask for that its expansion lacks.
std::optional<std::string> findExpansionObstacle(ForeignOp op);
/// Whether the expansion needs this operand to be a constant.
bool isExpansionParameter(ForeignOp op, size_t operand);
/// Whether the op has an expansion, its operands have static shapes, and its
/// parameters are constants.
bool canExpand(ForeignOp op);

/// Replaces an op that canExpand accepts. The new ops' shapes are left to be
/// inferred. With `unroll`, a short recurrence needs no `amp.scan`. Says what
/// is wrong with the op instead, if anything is, and may then leave unused ops.
std::optional<std::string> expand(ForeignOp op, bool unroll);

} // namespace amp
