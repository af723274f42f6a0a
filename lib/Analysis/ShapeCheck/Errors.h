// Reports shape errors, with their causes and what would remove them.
#pragma once

#include "amp/Analysis/Shapes.h"

namespace amp::shape_check {

struct Reporting {
  /// Types that stand in for the arguments', where not null.
  llvm::SmallVector<mlir::Type> inputs;
  /// Which errors to report. By default, all.
  std::function<bool(const ShapeError &)> isWanted;
  /// If set, the inputs are only an example, and this gives the first note.
  std::function<std::string(const ShapeError &)> introduce;
  bool onlyWarns = false;
};

/// Fails if it has reported an error.
mlir::LogicalResult reportErrors(mlir::func::FuncOp function,
                                 const Reporting &reporting);

/// "x=1x3x224x224 y=1x10", for the types that differ from `others`.
std::string formatInputs(mlir::func::FuncOp function,
                         llvm::ArrayRef<mlir::Type> types,
                         llvm::ArrayRef<mlir::Type> others);

} // namespace amp::shape_check
