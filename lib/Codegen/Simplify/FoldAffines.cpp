#include "Simplify/Layer.h"
#include "Simplify/Simplify.h"
#include "amp/Dialect/Constants.h"

#include <cmath>

using namespace mlir;

namespace amp::codegen {
namespace {

/// result = scale * sums + shift, for each channel of a layer's bare sums.
struct Affine {
  SmallVector<double> scale, shift;
  /// The layer's ops, and those taken in since.
  SmallVector<Operation *> ops;

  Value getResult() const { return ops.back()->getResult(0); }
  void multiply(size_t channel, double factor) {
    scale[channel] *= factor;
    shift[channel] *= factor;
  }
};

bool takeBatchNorm(Affine &affine, BatchNormOp norm, const Layer &layer) {
  SmallVector<SmallVector<double>> parts;
  for (Value operand : norm->getOperands().drop_front()) {
    ElementsAttr elements = getConstant(operand);
    if (!elements || elements.getNumElements() != layer.getOutputCount())
      return false;
    parts.push_back(getReals(elements));
  }
  if (layer.getChannelAxis() != 1)
    return false;
  for (size_t i = 0; i < affine.scale.size(); ++i) {
    affine.shift[i] -= parts[2][i];
    affine.multiply(
        i, parts[0][i] /
               std::sqrt(parts[3][i] + norm.getEpsilon().convertToDouble()));
    affine.shift[i] += parts[1][i];
  }
  return true;
}

bool takeIn(Affine &affine, Operation *op, const Layer &layer) {
  if (isa<CastOp>(op))
    return getElementType(op->getResult(0)).isF32() ||
           getElementType(op->getResult(0)) == layer.getType();
  if (auto norm = dyn_cast<BatchNormOp>(op))
    return takeBatchNorm(affine, norm, layer);
  if (!isa<AddOp, SubOp, MulOp, DivOp>(op))
    return false;
  bool onLeft = op->getOperand(0) == affine.getResult();
  SmallVector<double> other = layer.readChannels(op->getOperand(onLeft));
  if (other.empty() || (!onLeft && isa<SubOp, DivOp>(op)) ||
      getShape(op->getResult(0)) != getShape(affine.getResult()))
    return false;
  for (auto [channel, number] : llvm::enumerate(other)) {
    if (isa<AddOp, SubOp>(op))
      affine.shift[channel] += isa<AddOp>(op) ? number : -number;
    else
      affine.multiply(channel, isa<MulOp>(op) ? number : 1 / number);
  }
  return true;
}

/// The longest run of ops after the layer that ends in the layer's type.
Affine findAffine(const Layer &layer) {
  Affine affine{SmallVector<double>(layer.getOutputCount(), 1),
                layer.bias ? getReals(getConstant(layer.bias))
                           : SmallVector<double>(layer.getOutputCount()),
                {layer.ops.begin(), layer.ops.end()}};
  Affine best = affine;
  while (Operation *user = getOnlyUser(affine.getResult())) {
    if (!takeIn(affine, user, layer))
      break;
    affine.ops.push_back(user);
    if (getElementType(affine.getResult()) != layer.getType())
      continue;
    best.scale = affine.scale;
    best.shift = affine.shift;
    llvm::append_range(best.ops, llvm::drop_begin(affine.ops, best.ops.size()));
  }
  return best;
}

/// Rounds to `type`. Nothing if an element is not finite then, or if they are
/// so small that they lose more than rounding should.
std::optional<std::vector<std::byte>> narrowSafely(ArrayRef<float> values,
                                                   Type type) {
  rt::DType narrow = toDType(type);
  int64_t count = std::ssize(values);
  std::vector<std::byte> bytes(count * rt::byteWidth(narrow));
  std::vector<float> rounded(count);
  rt::convertElements(rt::DType::F32, values.data(), narrow, bytes.data(),
                      count);
  rt::convertElements(narrow, bytes.data(), rt::DType::F32, rounded.data(),
                      count);
  double size = 0, error = 0;
  for (auto [value, near] : llvm::zip(values, rounded)) {
    size += double{value} * value;
    error += double{near - value} * (near - value);
  }
  double roundoff = std::ldexp(
      1, -static_cast<int>(cast<FloatType>(type).getFPMantissaWidth()));
  if (!std::isfinite(error) || error > size * roundoff * roundoff)
    return std::nullopt;
  return bytes;
}

std::vector<float> scaleWeights(const Layer &layer, ArrayRef<double> scale) {
  ConstantBytes data = getBytes(getConstant(layer.weights));
  std::vector<float> weights(getCount(getShape(layer.weights)));
  rt::convertElements(toDType(layer.getType()), data.bytes.data(),
                      rt::DType::F32, weights.data(), std::ssize(weights));
  size_t run = layer.outputAxis == 0 ? weights.size() / scale.size() : 1;
  for (float *weight = weights.data();
       weight != weights.data() + weights.size();)
    for (double factor : scale)
      for (size_t i = 0; i < run; ++i, ++weight)
        *weight = static_cast<float>(*weight * factor);
  return weights;
}

/// Scaled weights are a copy for each use, and an unrolled loop has many.
bool isWidelyShared(const Layer &layer) {
  constexpr unsigned kMostCopies = 8;
  return layer.ops.front()->getOperand(1).hasNUsesOrMore(kMostCopies + 1);
}

void foldInto(const Layer &layer) {
  Affine affine = findAffine(layer);
  if (affine.ops.size() == layer.ops.size())
    return;
  bool scales = llvm::any_of(affine.scale, [](double x) { return x != 1; });
  bool shifts = llvm::any_of(affine.shift, [](double x) { return x != 0; });
  auto bias =
      narrowSafely(llvm::to_vector_of<float>(affine.shift), layer.getType());
  if (!bias || (scales && isWidelyShared(layer)))
    return;
  Editor b(affine.ops.back());
  b.nameAfter(affine.ops);
  Value weights = layer.weights;
  if (scales) {
    auto bytes =
        narrowSafely(scaleWeights(layer, affine.scale), layer.getType());
    if (!bytes)
      return;
    weights = b.constant(getShape(weights), layer.getType(), std::move(*bytes));
  }
  affine.getResult().replaceAllUsesWith(
      layer.rebuild(b, weights,
                    shifts ? b.constant(layer.getOutputCount(), layer.getType(),
                                        std::move(*bias))
                           : Value()));
}

} // namespace

void foldAffines(Block &block) {
  for (Operation *op : listOps(block))
    if (std::optional<Layer> layer = Layer::match(op))
      foldInto(*layer);
}

} // namespace amp::codegen
