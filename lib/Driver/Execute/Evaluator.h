// Evaluates single ops, and keeps what one evaluation can leave to the next.
#pragma once

#include "Execute/Call.h"

namespace amp::exec {

/// Whether the operand's elements, and not its shape alone, decide the result's
/// shape.
bool isParameter(mlir::Operation *op, size_t operand);

class Evaluator {
public:
  explicit Evaluator(mlir::MLIRContext &context) : kernels(context) {}

  /// Why the op cannot be evaluated, whatever its operands. Nothing if it can.
  static std::optional<std::string> findObstacle(mlir::Operation *op);

  /// `op` has no regions.
  Data evaluate(mlir::Operation *op, ArrayRef<Datum> operands);

  size_t getKernelCount() const { return kernels.size(); }

private:
  Dims inferShape(const Call &call);
  Data evaluateForeign(const Call &call);
  Data evaluateExpansion(const Call &call);
  Data evaluateBody(const Call &call);

  Kernels kernels;
  /// By an op's attributes, its operands' shapes and its parameters' values.
  llvm::StringMap<Dims> shapes;
  llvm::StringMap<std::shared_ptr<mlir::OwningOpRef<mlir::func::FuncOp>>>
      expansions;
  /// By an op's attributes, and its operands' types and ranks.
  llvm::StringMap<mlir::OwningOpRef<mlir::ModuleOp>> bodies;
};

} // namespace amp::exec
