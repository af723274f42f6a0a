// Lets the interpreter round as seldom as a fast plan does.
#pragma once

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace amp {

/// Makes arithmetic on f16 and bf16 hand its results to further arithmetic in
/// f32. The function's own casts, and whatever is moved or returned, still
/// round.
void keepIntermediatesWide(mlir::func::FuncOp function);

} // namespace amp
