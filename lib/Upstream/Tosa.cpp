// tosa. Its convolutions and pools name their accumulator, and a matmul sums in
// its result's type.

#include "Models.h"
#include "amp/Upstream/Upstream.h"

using namespace mlir;
using namespace amp;
using namespace amp::upstream;

namespace {
struct TosaEntry {
  StringRef likeness;
  /// Zero points, shifts and shapes come after these.
  unsigned inputs = UINT_MAX;
};

struct TosaModel : DialectModel {
  using DialectModel::DialectModel;

  StringRef getLikeness(Operation *op) const final;
  unsigned getNumInputs(Operation *op) const final;
  SmallVector<double, 2> getHeldInputs(Operation *op) const final;
  SmallVector<int64_t> getSummedSizes(Operation *op) const final;
  Groups getTypeGroups(Operation *op) const final;
  void adapt(Operation *op) const final;

  ElementsAttr getPayload(Operation *op) const final {
    return getMnemonic(op) == "const"
               ? op->getAttrOfType<ElementsAttr>("values")
               : nullptr;
  }
  void setPayload(Operation *op, ElementsAttr payload) const final {
    op->setAttr("values", payload);
  }
  Value createCast(OpBuilder &builder, Location location, Value value,
                   Type to) const final {
    return builder
        .create(location, builder.getStringAttr("tosa.cast"), value, to)
        ->getResult(0);
  }
};
} // namespace

static TosaEntry findTosaEntry(Operation *op) {
  static const llvm::StringMap<TosaEntry> kEntries = {
      {"abs", {"amp.abs"}},
      {"add", {"amp.add"}},
      {"argmax", {"amp.arg_max"}},
      {"avg_pool2d", {"amp.average_pool", 1}},
      {"cast", {"amp.cast"}},
      {"ceil", {"amp.ceil"}},
      {"clamp", {"amp.clip"}},
      {"concat", {"amp.concat"}},
      {"cond_if", {"amp.if"}},
      {"const", {"amp.constant"}},
      {"conv2d", {"amp.conv", 3}},
      {"conv3d", {"amp.conv", 3}},
      {"cos", {"amp.cos"}},
      {"depthwise_conv2d", {"amp.conv", 3}},
      {"equal", {"amp.equal"}},
      {"erf", {"amp.erf"}},
      {"exp", {"amp.exp"}},
      {"floor", {"amp.floor"}},
      {"gather", {"amp.gather"}},
      {"greater", {"amp.greater"}},
      {"greater_equal", {"amp.greater_equal"}},
      {"identity", {"amp.identity"}},
      {"log", {"amp.log"}},
      {"matmul", {"amp.matmul", 2}},
      {"max_pool2d", {"amp.max_pool"}},
      {"maximum", {"amp.max"}},
      {"minimum", {"amp.min"}},
      {"mul", {"amp.mul", 2}},
      {"negate", {"amp.neg", 1}},
      {"pad", {"amp.pad"}},
      {"pow", {"amp.pow"}},
      {"reciprocal", {"amp.reciprocal"}},
      {"reduce_max", {"amp.reduce_max"}},
      {"reduce_min", {"amp.reduce_min"}},
      {"reduce_product", {"amp.reduce_prod"}},
      {"reduce_sum", {"amp.reduce_sum"}},
      {"reshape", {"amp.reshape"}},
      {"resize", {"amp.resize"}},
      {"reverse", {"amp.gather"}},
      {"rsqrt", {"amp.pow"}},
      {"scatter", {"amp.concat"}},
      {"select", {"amp.where"}},
      {"sigmoid", {"amp.sigmoid"}},
      {"sin", {"amp.sin"}},
      {"slice", {"amp.slice"}},
      {"sub", {"amp.sub"}},
      {"tanh", {"amp.tanh"}},
      {"tile", {"amp.tile"}},
      {"transpose", {"amp.transpose"}},
      {"transpose_conv2d", {"amp.conv", 3}},
      {"while_loop", {"amp.loop"}}};
  return kEntries.lookup(getMnemonic(op));
}

StringRef TosaModel::getLikeness(Operation *op) const {
  return findTosaEntry(op).likeness;
}

unsigned TosaModel::getNumInputs(Operation *op) const {
  return std::min(findTosaEntry(op).inputs, op->getNumOperands());
}

static constexpr std::array<StringLiteral, 2> kLimits = {"min_val", "max_val"};

/// A limit on the far side of every f16 is how importers say that there is
/// none, as in a relu.
static bool isOpenLimit(FloatAttr limit, StringRef name) {
  static constexpr double kLargestHalf = 65504;
  double value = limit.getValueAsDouble();
  return (name == kLimits.front() ? -value : value) > kLargestHalf;
}

SmallVector<double, 2> TosaModel::getHeldInputs(Operation *op) const {
  if (getMnemonic(op) == "rsqrt")
    return {-0.5};
  SmallVector<double, 2> limits;
  for (StringRef name : kLimits)
    if (auto limit = op->getAttrOfType<FloatAttr>(name))
      limits.push_back(limit.getValueAsDouble() *
                       (isOpenLimit(limit, name) ? HUGE_VAL : 1));
  return limits;
}

SmallVector<int64_t> TosaModel::getSummedSizes(Operation *op) const {
  StringRef likeness = getLikeness(op), name = getMnemonic(op);
  auto weights = likeness == "amp.conv" || likeness == "amp.matmul"
                     ? dyn_cast<RankedTensorType>(op->getOperand(1).getType())
                     : nullptr;
  if (!weights)
    return {};
  ArrayRef<int64_t> shape = weights.getShape();
  if (name == "matmul")
    return {shape[1]};
  SmallVector<int64_t> sizes(name == "depthwise_conv2d" ? shape.take_front(2)
                                                        : shape.drop_front());
  if (name == "transpose_conv2d")
    for (auto [size, stride] :
         llvm::zip(sizes,
                   op->getAttrOfType<DenseI64ArrayAttr>("stride").asArrayRef()))
      if (size > 0 && stride > 0)
        size = llvm::divideCeilSigned(size, stride);
  return sizes;
}

/// The regions of a conditional may take its operands as arguments, or not.
static Groups groupTosaIf(Operation *op) {
  Groups groups;
  for (auto [index, use] : llvm::enumerate(op->getOpOperands().drop_front())) {
    SmallVector<Value, 2> arguments;
    for (Region &region : op->getRegions())
      if (index < region.getNumArguments())
        arguments.push_back(region.getArgument(index));
    groups.append(groupFloats(&use, arguments));
  }
  for (auto [result, first, second] :
       llvm::zip(op->getResults(), getYielded(op, 0), getYielded(op, 1)))
    groups.append(groupFloats({&first, &second}, result));
  return groups;
}

static Groups groupTosaWhile(Operation *op) {
  Groups groups;
  for (auto [start, tested, state, next, result] :
       llvm::zip(op->getOpOperands(), op->getRegion(0).getArguments(),
                 op->getRegion(1).getArguments(), getYielded(op, 1),
                 op->getResults()))
    groups.append(groupFloats({&start, &next}, {tested, state, result}));
  return groups;
}

Groups TosaModel::getTypeGroups(Operation *op) const {
  StringRef likeness = getLikeness(op);
  if (likeness.empty() || likeness == "amp.cast" || likeness == "amp.constant")
    return {};
  if (likeness == "amp.if")
    return groupTosaIf(op);
  if (likeness == "amp.loop")
    return groupTosaWhile(op);
  // One that reads 8-bit floats may still give f16.
  if (likeness != "amp.where" && !isFloatTensor(op->getOperand(0)))
    return {};
  if (likeness == "amp.matmul")
    return groupAccumulating(op, op->getNumOperands());
  Groups groups = groupFloats(op);
  // Upstream's lowering takes bf16 for an integer when it interpolates.
  if (auto mode = op->getAttrOfType<StringAttr>("mode");
      mode && mode == "BILINEAR" && !getElementType(op->getOperand(0)).isBF16())
    groups.front().allowed &= ~kBF16;
  for (StringRef name : kLimits)
    if (auto limit = op->getAttrOfType<FloatAttr>(name);
        limit && !isOpenLimit(limit, name))
      groups.front().allowed &= getTypesHolding(limit);
  return groups;
}

void TosaModel::adapt(Operation *op) const {
  if (!op->getNumOperands() || !isFloatTensor(op->getOperand(0)))
    return;
  if (auto sum = op->getAttrOfType<TypeAttr>("acc_type");
      sum && isLow(sum.getValue()))
    op->setAttr("acc_type", TypeAttr::get(Float32Type::get(op->getContext())));
  for (StringRef name : kLimits)
    if (auto limit = op->getAttrOfType<FloatAttr>(name))
      op->setAttr(name,
                  convertScalar(limit, getElementType(op->getOperand(0))));
}

std::unique_ptr<DialectModel> upstream::createTosaModel(Dialect *dialect) {
  return std::make_unique<TosaModel>(dialect);
}

bool amp::needsGenericSyntax(Operation *root) {
  return root
      ->walk([](Operation *op) {
        return isNamed(op, "tosa.cond_if") && op->getNumOperands() > 1
                   ? WalkResult::interrupt()
                   : WalkResult::advance();
      })
      .wasInterrupted();
}
