// One piece of a model, compiled for one set of shapes.
#pragma once

#include "Execute/Evaluator.h"
#include "Session/DerivedWeights.h"
#include "Session/Schedule.h"
#include "amp/Codegen/Codegen.h"
#include "amp/Runtime/Backend.h"

namespace amp::exec {

/// Failures are thrown, as the interpreter's are.
class PiecePlan {
public:
  /// Makes a static function of the piece. `inputs` follow the piece's.
  PiecePlan(const Stage &piece, ArrayRef<Array> inputs, Evaluator &evaluator);

  /// What tells apart the inputs that need different plans.
  static std::string getKey(const Stage &piece, ArrayRef<Array> inputs);

  /// Null if the piece does not work on these shapes.
  mlir::func::FuncOp getFunction() const { return function; }
  /// Why the function cannot be one plan, if it cannot.
  const std::optional<std::string> &getObstacle() const { return obstacle; }
  /// Those of the piece's inputs that the function takes.
  Data getArguments(ArrayRef<Array> inputs) const;

  /// The rest are for a piece without an obstacle.
  void compile(rt::Backend &backend, const CodegenOptions &options);
  /// Nothing if a gather meets an index out of range, which a kernel clamps.
  std::optional<Data> run(ArrayRef<Datum> arguments);
  std::vector<std::string> getNotes() const { return executable->notes(); }

private:
  void extract(const Stage &piece, ArrayRef<Array> inputs);
  bool foldParameters(Evaluator &evaluator);
  mlir::LogicalResult specialize(Evaluator &evaluator);
  void dropUnusedArguments();
  void watchIndices();

  DerivedWeights weights;
  mlir::OwningOpRef<mlir::ModuleOp> module;
  mlir::func::FuncOp function;
  std::optional<std::string> obstacle;
  /// For each argument, the piece's input that it is.
  llvm::SmallVector<size_t> sources;
  /// The arguments and the added results that hold indices, each with the size
  /// of the axis that they index.
  llvm::SmallVector<std::pair<size_t, int64_t>> indexArguments, indexResults;
  bool alwaysOverruns = false;
  std::unique_ptr<rt::Executable> executable;
};

} // namespace amp::exec
