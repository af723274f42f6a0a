// The shape check: errors traced to their causes, and what a sound graph needs
// of its inputs.
#pragma once

#include "amp/Analysis/Shapes.h"

namespace amp {

/// What a clean check has shown.
struct ShapeProof {
  /// Ops that work for all inputs that meet the requirements, and ops that
  /// their format's own inference accepts.
  size_t proved = 0, inferred = 0;
  /// Unknown ops, and those whose sizes depend on them or on data.
  size_t unseen = 0;
  /// The first few of those, unknown ops first: "Squash 'gate'".
  std::vector<std::string> unseenExamples;

  struct Requirement {
    /// "height and width must be multiples of 32".
    std::string text;
    /// The node that needs it, and the same for messages: "Concat 'join'".
    std::string node, reason;
  };
  std::vector<Requirement> requirements;
  bool hasDynamicInputs = false;
  /// False after a warning that only tiny inputs work, or none that was found.
  bool suitsRealInputs = true;
};

/// The analysis to check. If the model only works where input sizes of one name
/// differ, it takes them apart, with a warning.
ShapeAnalysis analyseForCheck(mlir::func::FuncOp function);

/// Static types for the ranked arguments, which the model takes if any are
/// found: near a batch of 1, and `size` for each other dynamic size.
llvm::SmallVector<mlir::Type> chooseInputTypes(mlir::func::FuncOp function,
                                               int64_t size);

/// Reports errors and stale annotations, and fails if there is an error. If
/// there is none, it adds to `proof`, which takes longer. The analysis must
/// have kept its conditions.
mlir::LogicalResult checkShapes(const ShapeAnalysis &shapes,
                                ShapeProof *proof = nullptr);

/// Reports the ops that are sure to fail on inputs of these types. A null type
/// stands for the argument's own.
mlir::LogicalResult checkShapesFor(mlir::func::FuncOp function,
                                   llvm::ArrayRef<mlir::Type> inputs);

} // namespace amp
