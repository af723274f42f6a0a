// Says in words what a graph's conditions ask of its inputs.
#pragma once

#include "Solver.h"

namespace amp::shape_check {

struct Requirement {
  std::string text;
  /// The op that asks the most.
  mlir::Operation *op;
  llvm::SmallVector<unsigned, 2> sizes;
};

std::vector<Requirement> findRequirements(Solver &solver);

/// What "height must be" ends with, and what "height and width must be" does,
/// if the size may take the `allowed` ones of the values `tried`.
std::pair<std::string, std::string>
describeSizeSet(llvm::ArrayRef<int64_t> tried, llvm::ArrayRef<int64_t> allowed);

} // namespace amp::shape_check
