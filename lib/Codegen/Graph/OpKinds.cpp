#include "Graph/OpKinds.h"

#include "amp/Dialect/Constants.h"
#include "amp/Dialect/Parameters.h"

using namespace mlir;

namespace amp::codegen {

OpKind getKind(Operation *op) {
  if (isa<ConstantOp, NoneOp>(op))
    return OpKind::Constant;
  if (isa<ConstantOfShapeOp, RangeOp>(op))
    return OpKind::Generator;
  if (isReshape(op) || isa<TransposeOp, ExpandOp, TileOp, SplitOp, SliceOp>(op))
    return OpKind::View;
  if (op->hasTrait<Pointwise>() || isa<BatchNormOp>(op))
    return OpKind::Pointwise;
  if (isa<ConcatOp, GatherOp, GatherElementsOp, PadOp>(op))
    return OpKind::Movement;
  if (auto resize = dyn_cast<ResizeOp>(op))
    return resize.getMode() == "nearest" ? OpKind::Movement : OpKind::Window;
  if (isa<MatmulOp, GemmOp, ConvOp, MaxPoolOp, AveragePoolOp>(op) ||
      isAttention(op))
    return OpKind::Window;
  return OpKind::Row;
}

bool isReshape(Operation *op) {
  return isa<ReshapeOp, FlattenOp, SqueezeOp, UnsqueezeOp, IdentityOp>(op);
}

bool isWidening(Operation *op) {
  if (!isa_and_nonnull<CastOp>(op))
    return false;
  Type from = getElementType(op->getOperand(0)),
       to = getElementType(op->getResult(0));
  return from.isFloat() && to.isFloat() &&
         from.getIntOrFloatBitWidth() < to.getIntOrFloatBitWidth();
}

Value skipWidening(Value value) {
  Operation *op = value.getDefiningOp();
  return isWidening(op) ? op->getOperand(0) : value;
}

bool isRelu6(Operation *op) {
  auto clip = dyn_cast<ClipOp>(op);
  return clip && clip.getMin() && clip.getMax() &&
         getUniformReal(clip.getMin()) == 0.0 &&
         getUniformReal(clip.getMax()) == 6.0;
}

Operation *getOnlyUser(Value value) {
  return value.hasOneUse() ? *value.user_begin() : nullptr;
}

ElementsAttr findUniform(Value tensor) {
  if (auto fill = tensor.getDefiningOp<ConstantOfShapeOp>())
    return fill.getValue();
  ElementsAttr elements = getConstant(tensor);
  if (!elements || elements.getNumElements() == 1)
    return elements;
  auto splat = dyn_cast<SplatElementsAttr>(elements);
  if (!splat || splat.empty())
    return {};
  return splat.resizeSplat(splat.getType().clone(Shape()));
}

std::optional<double> getUniformReal(Value tensor) {
  ElementsAttr uniform = findUniform(tensor);
  if (!uniform)
    return std::nullopt;
  if (uniform.getElementType().isFloat())
    return getReals(uniform).front();
  return static_cast<double>(getInts(uniform).front());
}

bool isAttention(Operation *op) {
  auto foreign = dyn_cast<ForeignOp>(op);
  return foreign && foreign.getKind() == kAttention;
}

bool isLibraryCall(Operation *op) {
  if (isAttention(op))
    return true;
  if (!isa<MatmulOp, GemmOp, ConvOp>(op))
    return false;
  Value result = op->getResult(0);
  Type element = getElementType(result);
  if (!element.isFloat() || isEmpty(result) || isEmpty(op->getOperand(0)))
    return false;
  return !isa<ConvOp>(op) || (!element.isF64() && getRank(result) <= 5);
}

bool isWideConcat(Operation *op) {
  constexpr unsigned kMaxChoices = 4;
  return isa<ConcatOp>(op) && op->getNumOperands() > kMaxChoices;
}

SmallVector<Value> getDataOperands(Operation *op) {
  SmallVector<Value> operands = op->getOperands();
  OpKind kind = getKind(op);
  if (isa<ConstantOfShapeOp>(op))
    operands.clear();
  else if (auto range = dyn_cast<RangeOp>(op))
    operands = {range.getStart(), range.getDelta()};
  else if (auto pad = dyn_cast<PadOp>(op))
    operands = {pad.getInput(), pad.getFill()};
  else if (kind == OpKind::View || op->hasTrait<Reduction>() ||
           isa<ResizeOp>(op))
    operands.resize(1);
  llvm::erase_if(operands, [](Value operand) {
    return !operand || isa<NoneType>(operand.getType());
  });
  return operands;
}

rt::Dims RowSpace::getReducedShape() const {
  rt::Dims reduced = shape;
  for (int64_t axis : axes)
    reduced[axis] = 1;
  return reduced;
}

int64_t RowSpace::getRowCount() const { return getCount(getReducedShape()); }

RowSpace getRowSpace(Operation *op) {
  Value input = op->getOperand(0);
  RowSpace space{getShape(input), {}};
  auto from = [&](int64_t first) {
    for (int64_t axis = first; axis < getRank(input); ++axis)
      space.axes.push_back(axis);
  };
  if (op->hasTrait<Reduction>()) {
    if (Value axes = detail::getPresent(op->getOperands(), 1);
        axes && !isEmpty(axes))
      for (int64_t axis : getInts(getConstant(axes)))
        space.axes.push_back(wrapAxis(axis, input));
    llvm::sort(space.axes);
    space.axes.erase(llvm::unique(space.axes), space.axes.end());
    if (space.axes.empty() && !Parameters(op).getInt("noop_with_empty_axes"))
      from(0);
  } else if (isa<GlobalMaxPoolOp, GlobalAveragePoolOp, InstanceNormOp>(op)) {
    from(2);
  } else if (getRank(input) > 0) {
    int64_t fallback = isa<ArgMaxOp, ArgMinOp>(op) ? 0 : -1;
    int64_t axis = wrapAxis(Parameters(op).getInt("axis", fallback), input);
    if (isa<LayerNormOp, RmsNormOp>(op) || op->hasAttr("flatten"))
      from(axis);
    else
      space.axes = {axis};
  }
  return space;
}

bool isNormalisation(Operation *op) {
  return isa<SoftmaxOp, LogSoftmaxOp, LayerNormOp, RmsNormOp, InstanceNormOp>(
      op);
}

SmallVector<WindowAxis> resolveWindow(Operation *op) {
  Shape kernel;
  if (auto conv = dyn_cast<ConvOp>(op))
    kernel = getShape(conv.getFilter()).drop_front(2);
  else
    kernel = op->getAttrOfType<DenseI64ArrayAttr>("kernel_shape");
  SmallVector<WindowAxis> window =
      getWindow(op, kernel).value_or(SmallVector<WindowAxis>());
  for (auto [axis, size] :
       llvm::zip(window, getShape(op->getOperand(0)).drop_front(2)))
    axis = axis.resolve(size);
  return window;
}

int64_t countTapCopies(Operation *op) {
  // Interpolation and contractions are costed as the largest unrolled window.
  if (!isa<MaxPoolOp, AveragePoolOp>(op))
    return kMaxUnrolledTaps;
  int64_t taps = 1;
  for (const WindowAxis &axis : resolveWindow(op))
    taps *= axis.kernel;
  return taps <= kMaxUnrolledTaps ? taps : 1;
}

} // namespace amp::codegen
