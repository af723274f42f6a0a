// Symbolic shapes, and the small tensors of sizes that they are computed from.
#pragma once

#include "amp/Analysis/Dim.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace amp {

using Shape = llvm::SmallVector<Dim, 4>;

/// One element of a small tensor: `integer` for integers and booleans, `real`
/// for floats. Either may be unknown.
struct Element {
  Dim integer;
  std::optional<double> real;
};

/// What is known of a value.
struct ShapeFacts {
  /// Nothing if even the rank is unknown.
  std::optional<Shape> shape;
  /// Row-major, if the value is small and comes from constants and sizes.
  std::optional<llvm::SmallVector<Element, 0>> contents;

  std::optional<llvm::SmallVector<int64_t>> getStaticShape() const;
};

/// An op that cannot work on the shapes that it is given.
struct ShapeError {
  mlir::Operation *op;
  std::string message;
};

/// Infers the shapes in a function from those of its arguments. An error is
/// only what fails for every value of the symbols, and the results of an op at
/// fault are unknown, so no error follows from another.
class ShapeAnalysis {
public:
  explicit ShapeAnalysis(mlir::func::FuncOp function);

  const ShapeFacts &get(mlir::Value value) const;
  /// The value's type, with every size that is constant.
  mlir::Type getRefinedType(mlir::Value value) const;
  /// The value's elements, or null unless all are known.
  mlir::DenseElementsAttr getElements(mlir::Value value) const;

  const Symbols &getSymbols() const { return symbols; }
  llvm::ArrayRef<ShapeError> getErrors() const { return errors; }
  /// Reports each error with its operands' shapes, and fails if there is one.
  mlir::LogicalResult emitErrors() const;

private:
  ShapeFacts fromType(mlir::Type type) const;
  void set(mlir::Value value, ShapeFacts known);
  void visit(mlir::Block &block);
  void visitForeign(mlir::Operation *op);
  void visitIf(mlir::Operation *op);
  void visitLoop(mlir::Operation *op);
  void visitScan(mlir::Operation *op);
  void iterate(mlir::Block &body, mlir::ValueRange initial,
               mlir::ValueRange arguments, mlir::ValueRange next,
               mlir::ValueRange results);

  Symbols symbols;
  llvm::DenseMap<mlir::Value, ShapeFacts> facts;
  std::vector<ShapeError> errors;
};

} // namespace amp
