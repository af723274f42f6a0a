// linalg's named ops on tensors. A contraction sums in its result's type, so
// only its factors go low. An op whose body is written out keeps its types.

#include "Models.h"
#include "amp/Dialect/Constants.h"
#include "amp/Dialect/Likeness.h"
#include "mlir/Dialect/Linalg/IR/LinalgInterfaces.h"

using namespace mlir;
using namespace amp;
using namespace amp::upstream;
using linalg::LinalgOp;

namespace {
struct LinalgModel : DialectModel {
  using DialectModel::DialectModel;

  StringRef getLikeness(Operation *op) const final;
  unsigned getNumInputs(Operation *op) const final;
  SmallVector<double, 2> getHeldInputs(Operation *op) const final;
  SmallVector<int64_t> getSummedSizes(Operation *op) const final;
  Groups getTypeGroups(Operation *op) const final;
  ElementsAttr getPayload(Operation *op) const final;
  void adapt(Operation *op) const final;

  /// Upstream decomposes it into a sum in its own type.
  StringRef getList(Operation *op) const final {
    return getMnemonic(op) == "softmax" ? "deny" : "";
  }
  void setPayload(Operation *op, ElementsAttr payload) const final {
    setScalar(op->getOpOperand(0), *payload.value_begin<FloatAttr>());
  }
};
} // namespace

static bool hasWrittenBody(Operation *op) {
  return llvm::is_contained({"generic", "map", "reduce"}, getMnemonic(op));
}

/// The number in a `linalg.fill` of an empty tensor, if it is a constant.
static FloatAttr getFilling(Operation *op) {
  return isNamed(op, "linalg.fill") &&
                 isNamed(op->getOperand(1).getDefiningOp(), "tensor.empty")
             ? getScalar(op->getOperand(0))
             : nullptr;
}

/// The scalar op whose result the body yields, or null.
static Operation *getArithmetic(Operation *op) {
  MutableArrayRef<OpOperand> yielded = getYielded(op, 0);
  return yielded.size() == 1 ? yielded.front().get().getDefiningOp() : nullptr;
}

static bool isSquare(Operation *scalar) {
  return isNamed(scalar, "arith.mulf") &&
         scalar->getOperand(0) == scalar->getOperand(1);
}

/// Named or not, an op that works element by element is known by its body.
static StringRef getElementwiseLikeness(LinalgOp op) {
  Operation *scalar = getArithmetic(op);
  ValueRange inputs = op.getRegionInputArgs();
  if (!scalar || inputs.empty())
    return {};
  if (inputs.size() == 1 && scalar->getNumOperands() == 2 &&
      scalar->getOperand(1) == inputs.front()) {
    FloatAttr left = getScalar(scalar->getOperand(0));
    if (isNamed(scalar, "arith.divf") && left && left.getValueAsDouble() == 1)
      return "amp.reciprocal";
    return isSquare(scalar) ? "amp.pow" : "";
  }
  if (!llvm::equal(scalar->getOperands(), inputs))
    return {};
  return llvm::StringSwitch<StringRef>(scalar->getName().getStringRef())
      .Case("arith.addf", "amp.add")
      .Case("arith.divf", "amp.div")
      .Case("arith.maximumf", "amp.max")
      .Case("arith.minimumf", "amp.min")
      .Case("arith.mulf", "amp.mul")
      .Case("arith.negf", "amp.neg")
      .Case("arith.select", "amp.where")
      .Case("arith.subf", "amp.sub")
      .Case("math.absf", "amp.abs")
      .Case("math.ceil", "amp.ceil")
      .Case("math.cos", "amp.cos")
      .Case("math.erf", "amp.erf")
      .Case("math.exp", "amp.exp")
      .Case("math.floor", "amp.floor")
      .Case("math.log", "amp.log")
      .Cases("math.powf", "math.rsqrt", "amp.pow")
      .Case("math.round", "amp.round")
      .Case("math.sin", "amp.sin")
      .Case("math.sqrt", "amp.sqrt")
      .Case("math.tanh", "amp.tanh")
      .Default({});
}

/// A pool, or a reduction of one operand. What it starts from is an input to a
/// maximum, but a sum has to start from zero.
static StringRef getReductionLikeness(LinalgOp op) {
  Operation *scalar = getArithmetic(op);
  Block *body = op.getBlock();
  if (!scalar || scalar->getNumOperands() != 2 ||
      (hasWrittenBody(op) &&
       (body->getNumArguments() != 2 ||
        !std::ranges::is_permutation(
            llvm::to_vector(scalar->getOperands()),
            ArrayRef<Value>{body->getArgument(0), body->getArgument(1)}))))
    return {};
  ElementsAttr start = getAnyConstant(op->getOperands().back());
  auto splat = dyn_cast_if_present<SplatElementsAttr>(start);
  bool isZero = splat && toFloatSet(splat.getElementType()) &&
                splat.getSplatValue<APFloat>().isZero();
  return llvm::StringSwitch<StringRef>(scalar->getName().getStringRef())
      .Case("arith.addf", isZero ? "amp.reduce_sum" : "")
      .Cases("arith.maximumf", "arith.maxnumf", "amp.reduce_max")
      .Cases("arith.minimumf", "arith.minnumf", "amp.reduce_min")
      .Default({});
}

StringRef LinalgModel::getLikeness(Operation *op) const {
  StringRef name = getMnemonic(op);
  if (!op->getNumResults() || !llvm::all_of(op->getResults(), isFloatTensor))
    return {};
  if (name == "fill")
    return getFilling(op) ? "amp.constant" : "";
  // Which leaves out buffers, scalars, and quantized contractions.
  if (!llvm::all_of(op->getOperands(), [](Value operand) {
        return isFloatTensor(operand) || (isa<TensorType>(operand.getType()) &&
                                          getElementType(operand).isInteger(1));
      }))
    return {};
  StringRef fixed = llvm::StringSwitch<StringRef>(name)
                        .Case("broadcast", "amp.expand")
                        .Case("copy", "amp.identity")
                        .Cases("pack", "transpose", "unpack", "amp.transpose")
                        .Case("softmax", "amp.softmax")
                        .Default({});
  auto structured = dyn_cast<LinalgOp>(op);
  if (!fixed.empty() || !structured)
    return fixed;
  if (hasWrittenBody(op) || name.starts_with("pooling"))
    return structured.getNumReductionLoops()
               ? getReductionLikeness(structured)
               : getElementwiseLikeness(structured);
  if (!structured.getNumReductionLoops())
    return getElementwiseLikeness(structured);
  return name.contains("conv_") ? "amp.conv" : "amp.matmul";
}

unsigned LinalgModel::getNumInputs(Operation *op) const {
  auto structured = dyn_cast<LinalgOp>(op);
  if (!structured)
    return std::min(op->getNumOperands(), 1U);
  return structured.getNumReductionLoops() ? op->getNumOperands()
                                           : structured.getNumDpsInputs();
}

SmallVector<double, 2> LinalgModel::getHeldInputs(Operation *op) const {
  Operation *scalar = isa<LinalgOp>(op) ? getArithmetic(op) : nullptr;
  if (isNamed(scalar, "math.rsqrt") || isSquare(scalar))
    return {isSquare(scalar) ? 2 : -0.5};
  return {};
}

SmallVector<int64_t> LinalgModel::getSummedSizes(Operation *op) const {
  auto structured = dyn_cast<LinalgOp>(op);
  if (!structured)
    return {};
  SmallVector<unsigned> loops;
  structured.getReductionDims(loops);
  SmallVector<int64_t> sizes = structured.getStaticLoopRanges();
  return llvm::map_to_vector(loops, [&](unsigned loop) { return sizes[loop]; });
}

Groups LinalgModel::getTypeGroups(Operation *op) const {
  StringRef likeness = getLikeness(op);
  if (likeness.empty() || likeness == "amp.constant" || hasWrittenBody(op))
    return {};
  if (likeness == "amp.conv" || likeness == "amp.matmul")
    return groupAccumulating(op, 2);
  // A pool's window gives only its shape, in any type.
  bool pools = getMnemonic(op).starts_with("pooling");
  SmallVector<OpOperand *> uses;
  for (OpOperand &use : op->getOpOperands())
    if (!pools || use.getOperandNumber() != 1)
      uses.push_back(&use);
  Groups groups = groupFloats(uses, op->getResults());
  if (likeness == "amp.reduce_sum") {
    groups = groupAccumulating(op, 2);
    if (!groups.empty())
      groups.front().uses.truncate(1);
  } else if (!llvm::all_equal(llvm::map_to_vector(
                 groups.front().getValues(),
                 [](Value value) { return getElementType(value); }))) {
    // It converts as it goes.
    return {};
  }
  return groups;
}

ElementsAttr LinalgModel::getPayload(Operation *op) const {
  FloatAttr number = getFilling(op);
  if (!number || !isFloatTensor(op->getResult(0)))
    return {};
  Type element = getElementType(op->getResult(0));
  return DenseElementsAttr::get(RankedTensorType::get({}, element),
                                convertScalar(number, element));
}

void LinalgModel::adapt(Operation *op) const {
  auto structured = dyn_cast<LinalgOp>(op);
  if (!structured || hasWrittenBody(op) || !op->getNumResults())
    return;
  // A fill is a constant, and so has been retyped apart from its destination.
  if (Type type = op->getResult(0).getType();
      getFilling(op) && op->getOperand(1).getType() != type) {
    Value empty =
        OpBuilder(op).clone(*op->getOperand(1).getDefiningOp())->getResult(0);
    empty.setType(type);
    replaceOperand(op->getOpOperand(1), empty);
  }

  auto elements = llvm::map_to_vector(op->getOperands(), [](Value operand) {
    return getElementTypeOrSelf(operand);
  });
  Block *body = structured.getBlock();
  if (llvm::equal(body->getArgumentTypes(), elements))
    return;
  body->clear();
  for (auto [argument, element] : llvm::zip(body->getArguments(), elements))
    argument.setType(element);
  auto builder = ImplicitLocOpBuilder::atBlockEnd(op->getLoc(), body);
  structured.getRegionBuilder()(builder, *body,
                                op->getAttrDictionary().getValue(),
                                [&] { return op->emitOpError(); });
}

std::unique_ptr<DialectModel> upstream::createLinalgModel(Dialect *dialect) {
  return std::make_unique<LinalgModel>(dialect);
}
