// Widens layers: by each other's outputs, or by zeros.
#include "Simplify/Layer.h"
#include "Simplify/Simplify.h"
#include "amp/Dialect/Constants.h"

#include <map>

using namespace mlir;

namespace amp::codegen {
namespace {

constexpr int64_t kTensorCoreGroup = 8;

/// Joins the layers' weights or biases, with zeros for what is missing.
Value joinOutputs(Editor &b, ArrayRef<Layer> layers, Value Layer::*part,
                  int64_t outputs) {
  const Layer &first = layers.front();
  rt::Dims shape = {outputs};
  size_t rows = 1;
  if (part == &Layer::weights) {
    shape = getShape(first.weights);
    shape[first.outputAxis] = outputs;
    rows = first.outputAxis == 0 ? 1 : shape.front();
  }
  std::vector<std::byte> joined(getCount(shape) *
                                getByteWidth(first.getType()));
  size_t stride = joined.size() / rows, offset = 0;
  for (const Layer &layer : layers) {
    size_t length = stride / outputs * layer.getOutputCount();
    if (layer.*part) {
      ConstantBytes data = getBytes(getConstant(layer.*part));
      for (size_t row = 0; row < rows; ++row)
        std::memcpy(&joined[row * stride + offset], &data.bytes[row * length],
                    length);
    }
    offset += length;
  }
  return b.constant(shape, first.getType(), std::move(joined));
}

class Joiner {
public:
  /// Replaces the layers, which are in program order, by slices of one.
  void join(ArrayRef<Layer> layers) {
    int64_t outputs = 0;
    SmallVector<Operation *> ops;
    for (const Layer &layer : layers) {
      outputs += layer.getOutputCount();
      llvm::append_range(ops, layer.ops);
    }
    outputs = static_cast<int64_t>(llvm::alignTo(outputs, kTensorCoreGroup));
    Editor b(ops.front());
    b.nameAfter(ops);
    Value whole = widen(b, layers, outputs);
    int64_t start = 0;
    for (const Layer &layer : layers) {
      layer.getResult().replaceAllUsesWith(b.slice(
          whole, layer.getChannelAxis(), start, layer.getOutputCount()));
      start += layer.getOutputCount();
    }
  }

  /// One layer with the outputs of them all, and then zeros.
  Value widen(Editor &b, ArrayRef<Layer> layers, int64_t outputs) {
    std::vector<const void *> key;
    for (const Layer &layer : layers)
      key.push_back(layer.weights.getAsOpaquePointer());
    ElementsAttr &weights = joined[{layers.front().outputAxis, key}];
    if (!weights)
      weights = getConstant(joinOutputs(b, layers, &Layer::weights, outputs));
    Value bias;
    if (llvm::any_of(layers,
                     [](const Layer &layer) { return bool(layer.bias); }))
      bias = joinOutputs(b, layers, &Layer::bias, outputs);
    return layers.front().rebuild(b, b.constant(weights), bias);
  }

private:
  /// Layers that share their weights share the joined ones too.
  std::map<std::pair<int64_t, std::vector<const void *>>, ElementsAttr> joined;
};

/// Whether a slice of a wider result serves its users as well, and loses it no
/// epilogue.
bool isOnlyViewed(Value value) {
  return llvm::all_of(value.getUsers(), [](Operation *user) {
    return isAttention(user) ||
           (getKind(user) == OpKind::View &&
            !llvm::any_of(user->getUsers(), llvm::IsaPred<func::ReturnOp>));
  });
}

/// Whether the op keeps the 0 of a padded channel finite, and reads nothing of
/// a value's size but `inside`.
bool carriesPadding(Operation *op, const SetVector<Value> &inside) {
  if (isRelu6(op))
    return inside.contains(op->getOperand(0));
  return isa<ReluOp, SigmoidOp, TanhOp, GeluOp, HardSwishOp, HardSigmoidOp,
             LeakyReluOp, MulOp, CastOp>(op) &&
         llvm::all_of(op->getOperands(),
                      [&](Value operand) { return inside.contains(operand); });
}

/// Leaves the padding in place where an activation alone lies between the layer
/// and convolutions, whose filters then ignore it.
bool padThrough(const Layer &layer, Joiner &joiner, FilterPadder &padder) {
  SetVector<Value> inside;
  inside.insert(layer.getResult());
  for (size_t i = 0; i < inside.size(); ++i)
    for (Operation *user : inside[i].getUsers())
      if (carriesPadding(user, inside))
        inside.insert(user->getResult(0));
  SmallVector<ConvOp> readers;
  for (Value value : inside) {
    for (OpOperand &use : value.getUses()) {
      Operation *user = use.getOwner();
      auto conv = dyn_cast<ConvOp>(user);
      if (conv && use.getOperandNumber() == 0 && conv.getGroup() == 1 &&
          getConstant(conv.getFilter()) && !isEmpty(conv.getFilter()))
        readers.push_back(conv);
      else if (user->getNumResults() != 1 ||
               !inside.contains(user->getResult(0)))
        return false;
    }
  }

  auto channels = static_cast<int64_t>(
      llvm::alignTo(layer.getOutputCount(), kTensorCoreGroup));
  Editor b(layer.ops.front());
  b.nameAfter(layer.ops);
  layer.getResult().replaceAllUsesWith(joiner.widen(b, layer, channels));
  for (Value value : llvm::drop_begin(inside))
    value.setType(withChannels(value, channels));
  for (ConvOp conv : readers)
    padder.pad(conv, channels);
  return true;
}

} // namespace

void mergeProjections(Block &block) {
  // More would keep results alive long before they are needed, as those of an
  // encoder's states for every layer of a decoder.
  constexpr size_t kMostMerged = 4;
  llvm::MapVector<std::pair<Value, int64_t>, SmallVector<Layer, 3>> siblings;
  for (Operation &op : block)
    if (std::optional<Layer> layer = Layer::match(&op);
        layer && !layer->isConv() &&
        layer->getOutputCount() % kTensorCoreGroup == 0 &&
        isOnlyViewed(layer->getResult()))
      siblings[{layer->getInput(), layer->outputAxis}].push_back(*layer);
  Joiner joiner;
  for (ArrayRef<Layer> rest : llvm::make_second_range(siblings))
    for (; rest.size() > 1;
         rest = rest.drop_front(std::min(rest.size(), kMostMerged)))
      joiner.join(rest.take_front(kMostMerged));
}

void padOutputChannels(Block &block) {
  Joiner joiner;
  FilterPadder padder;
  for (Operation *op : listOps(block)) {
    std::optional<Layer> layer = Layer::match(op);
    if (!layer || !isLow(layer->getType()) ||
        layer->getOutputCount() % kTensorCoreGroup == 0 ||
        (layer->isConv() && cast<ConvOp>(op).getGroup() != 1))
      continue;
    if (layer->isConv() && padThrough(*layer, joiner, padder))
      continue;
    // Only a generated kernel drops the padding for free.
    if (llvm::none_of(layer->getResult().getUsers(), [](Operation *user) {
          return isa<ReluOp, AddOp, GeluOp, func::ReturnOp>(user) ||
                 isLibraryCall(user) || isReshape(user);
        }))
      joiner.join(*layer);
  }
}

} // namespace amp::codegen
