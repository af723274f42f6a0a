// Builds ops with static shapes, for the rewrites that come before fusion.
#pragma once

#include "Graph/Shapes.h"
#include "mlir/IR/Builders.h"

namespace amp::codegen {

/// A constant up to this size costs nothing to copy or to compute early.
inline constexpr int64_t kSmallConstant = int64_t{1} << 16;

/// Its views and casts build nothing where nothing changes, merge with the op
/// before them, and fold into small constants.
class Editor : public mlir::ImplicitLocOpBuilder {
public:
  /// New ops go before `op`, and take its name.
  explicit Editor(Operation *op) : ImplicitLocOpBuilder(op->getLoc(), op) {}
  /// New ops take the names of all these.
  void nameAfter(ArrayRef<Operation *> ops);

  template <typename Op>
  Value make(Type type, mlir::ValueRange operands,
             ArrayRef<mlir::NamedAttribute> attributes = {}) {
    return create(mlir::OperationState(getLoc(), Op::getOperationName(),
                                       operands, type, attributes))
        ->getResult(0);
  }
  /// An op like `op`, with other operands and another type.
  Value remake(Operation *op, Type type, mlir::ValueRange operands);
  /// A pointwise op in the type of its last operand, and the shape of them all.
  template <typename Op>
  Value combine(mlir::ValueRange operands) {
    return make<Op>(
        mlir::RankedTensorType::get(getCommonShape(operands),
                                    getElementType(operands.back())),
        operands);
  }

  Value constant(mlir::ElementsAttr elements);
  /// Row-major elements. If they are all alike, only one is kept.
  Value constant(Shape shape, Type element, std::vector<std::byte> bytes);
  Value ints(ArrayRef<int64_t> values);
  Value scalar(Type element, double value);

  Value cast(Value value, Type element);
  Value reshape(Value value, Shape shape);
  /// With leading axes of size 1.
  Value raiseRank(Value value, int64_t rank);
  Value transpose(Value value, ArrayRef<int64_t> order);
  Value swapLastAxes(Value value);
  Value expand(Value value, Shape shape);
  Value slice(Value value, int64_t axis, int64_t start, int64_t count);

  static rt::Dims getCommonShape(mlir::ValueRange values);
};

/// Gives constant filters zeros for more input channels. Convolutions that
/// share a filter share the padded one.
class FilterPadder {
public:
  void pad(ConvOp conv, int64_t channels);

private:
  llvm::DenseMap<std::pair<Value, int64_t>, Value> padded;
};

mlir::RankedTensorType withShape(Value value, Shape shape);
mlir::RankedTensorType withChannels(Value value, int64_t channels);
/// The axis of its input that each axis of the result is.
rt::Dims getOrder(TransposeOp op);

} // namespace amp::codegen
