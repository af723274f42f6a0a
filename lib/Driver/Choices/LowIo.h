// Which inputs and outputs go low, and whether they can.
#pragma once

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace amp {

class Job;

struct LowIo {
  llvm::SmallVector<unsigned> inputs, outputs;
  /// The patterns that chose any of them.
  std::vector<std::string> patterns;
};

/// Warns of each pattern that chooses nothing.
LowIo findLowIo(Job &job, mlir::func::FuncOp function,
                llvm::ArrayRef<std::string> patterns);

/// After the passes: warns of each output whose values are known to overflow.
void warnOfUnfitOutputs(Job &job, mlir::func::FuncOp function,
                        llvm::ArrayRef<unsigned> outputs);

} // namespace amp
