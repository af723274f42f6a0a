#include "Simplify/Layer.h"

#include "Graph/OpKinds.h"
#include "amp/Dialect/Constants.h"

using namespace mlir;

namespace amp::codegen {

std::optional<Layer> Layer::match(Operation *op) {
  if (!isa<MatmulOp, GemmOp, ConvOp>(op) || !isLibraryCall(op) ||
      op->use_empty() || getElementType(op->getResult(0)).isF64())
    return std::nullopt;
  Layer layer{
      {op}, op->getOperand(1), 0, detail::getPresent(op->getOperands(), 2)};
  if (!layer.isConv()) {
    auto gemm = dyn_cast<GemmOp>(op);
    if (getRank(layer.weights) != 2 ||
        (gemm && (gemm.getTransA() || !gemm.getAlpha().isExactlyValue(1) ||
                  !gemm.getBeta().isExactlyValue(1))))
      return std::nullopt;
    layer.outputAxis = gemm && gemm.getTransB() ? 0 : 1;
    if (auto transpose = layer.weights.getDefiningOp<TransposeOp>()) {
      layer.weights = transpose.getInput();
      layer.outputAxis = getOrder(transpose)[layer.outputAxis];
    }
  }
  auto isBias = [&](Value value) {
    return getCount(getShape(value)) == layer.getOutputCount() &&
           !layer.readChannels(value).empty();
  };
  if (!getConstant(layer.weights) ||
      (layer.bias &&
       !(layer.isConv() ? bool(getConstant(layer.bias)) : isBias(layer.bias))))
    return std::nullopt;
  if (auto add = dyn_cast_or_null<AddOp>(getOnlyUser(op->getResult(0)));
      add && !layer.bias) {
    Value other =
        add.getLhs() == op->getResult(0) ? add.getRhs() : add.getLhs();
    if (isBias(other)) {
      layer.bias = other;
      layer.ops.push_back(add);
    }
  }
  return layer;
}

Value Layer::rebuild(Editor &b, Value newWeights, Value newBias) const {
  rt::Dims shape = getShape(getResult());
  shape[getChannelAxis()] = getShape(newWeights)[outputAxis];
  Type type = withShape(getResult(), shape);
  if (isConv()) {
    SmallVector<Value> operands = {getInput(), newWeights};
    if (newBias)
      operands.push_back(newBias);
    return b.remake(ops.front(), type, operands);
  }
  Value product = b.make<MatmulOp>(
      type,
      {getInput(), outputAxis == 0 ? b.swapLastAxes(newWeights) : newWeights});
  return newBias ? b.make<AddOp>(type, {product, newBias}) : product;
}

SmallVector<double> Layer::readChannels(Value value) const {
  ElementsAttr elements = getConstant(value);
  if (!elements || getRank(value) > getRank(getResult()))
    return {};
  if (elements.getNumElements() == 1)
    return SmallVector<double>(getOutputCount(), getReals(elements).front());
  int64_t axis = getChannelAxis() - getRank(getResult()) + getRank(value);
  if (axis < 0 || getShape(value)[axis] != getOutputCount() ||
      elements.getNumElements() != getOutputCount())
    return {};
  return getReals(elements);
}

} // namespace amp::codegen
