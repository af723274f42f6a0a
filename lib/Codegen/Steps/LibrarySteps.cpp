// Describes matrix products, convolutions and attention as the libraries take
// them.
#include "Steps/PlanBuilder.h"

#include <numeric>

using namespace mlir;

namespace amp::codegen {
namespace {

void insertUnitAxis(rt::View &view, size_t axis) {
  view.dims.insert(view.dims.begin() + static_cast<ptrdiff_t>(axis), 1);
  view.strides.insert(view.strides.begin() + static_cast<ptrdiff_t>(axis), 0);
}

/// Merges the first `count` axes, if one stride can step through them.
bool mergeLeading(rt::View &view, size_t count) {
  int64_t size = 1, stride = 0;
  for (size_t axis = count; axis-- > 0;) {
    if (view.dims[axis] == 1)
      continue;
    if (size == 1)
      stride = view.strides[axis];
    else if (view.strides[axis] != size * stride)
      return false;
    size *= view.dims[axis];
  }
  view.dims = Shape(view.dims).drop_front(count);
  view.strides = Shape(view.strides).drop_front(count);
  view.dims.insert(view.dims.begin(), size);
  view.strides.insert(view.strides.begin(), stride);
  return true;
}

/// Whether [batch, rows, columns] is row-major or column-major. If so, this
/// gives its axes of size 1 the strides that show it.
bool settleMatrix(rt::View &view) {
  for (size_t inner : {2, 1}) {
    size_t outer = 3 - inner;
    int64_t leading =
        view.dims[outer] == 1 ? view.dims[inner] : view.strides[outer];
    if ((view.dims[inner] != 1 && view.strides[inner] != 1) ||
        leading < view.dims[inner])
      continue;
    view.strides[inner] = 1;
    view.strides[outer] = leading;
    if (view.dims[0] == 1)
      view.strides[0] = leading * view.dims[outer];
    return true;
  }
  return false;
}

/// Which of its last two axes a matmul's operand lacks, or whether a gemm's has
/// them swapped.
enum class Form : uint8_t { Plain, Transposed, RowVector, ColumnVector };

rt::View getMatrices(PlanBuilder &builder, Value operand, Shape batch,
                     Form form) {
  Shape own = getShape(operand).take_back(2);
  rt::Dims shape = batch;
  llvm::append_range(shape, own);
  auto arrange = [&](rt::View &view) {
    size_t rows = batch.size();
    if (form == Form::Transposed) {
      std::swap(view.dims[rows], view.dims[rows + 1]);
      std::swap(view.strides[rows], view.strides[rows + 1]);
    } else if (form != Form::Plain) {
      insertUnitAxis(view, form == Form::RowVector ? rows : rows + 1);
    }
    return mergeLeading(view, batch.size()) && settleMatrix(view);
  };

  rt::View view = builder.getBroadcastView(operand, shape);
  if (arrange(view))
    return view;
  // A copy of the operand as it is may do, and is smaller than a broadcast one.
  bool repeats = getCount(getShape(operand)) == getCount(own);
  view = repeats
             ? broadcast(builder.getPacked(operand, Layout::RowMajor), shape)
             : builder.getPacked(operand, shape, Layout::RowMajor);
  arrange(view);
  return view;
}

/// A batch that shares its right operand is one taller product.
void foldBatchIntoRows(rt::MatmulStep &step) {
  rt::View lhs = step.lhs;
  if (step.rhs.strides[0] != 0 || !mergeLeading(lhs, 2))
    return;
  insertUnitAxis(lhs, 0);
  if (!settleMatrix(lhs))
    return;
  step.lhs = lhs;
  step.rhs.dims[0] = 1;
  settleMatrix(step.rhs);
}

rt::View reshapePacked(rt::View view, Shape shape, Layout layout) {
  view.dims = shape;
  view.strides = getPackedStrides(layout, shape);
  return view;
}

std::optional<rt::View> getBias(PlanBuilder &builder, const LibraryCall &call) {
  if (!call.bias)
    return std::nullopt;
  if (getElementType(call.bias) != getElementType(call.getResult()))
    return builder.getWidened(call.bias);
  return reshapePacked(builder.getPacked(call.bias, Layout::RowMajor),
                       getCount(getShape(call.bias)), Layout::RowMajor);
}

/// [B, H, rows, columns] with rows that are contiguous, apart and aligned. It
/// is copied only if it does not lie so.
rt::View getHeads(PlanBuilder &builder, Value operand, Shape batch) {
  Shape own = getShape(operand);
  rt::View view = builder.getView(operand);
  int64_t lanes = std::gcd(own[3], kVectorBytes / rt::byteWidth(view.type));
  bool fits = view.offset % lanes == 0 &&
              (own[3] == 1 || view.strides[3] == 1) &&
              (own[2] == 1 || view.strides[2] >= own[3]);
  for (size_t axis = 0; axis < 3; ++axis)
    fits &= own[axis] == 1 || view.strides[axis] % lanes == 0;
  return broadcast(fits ? view : builder.getPacked(operand, Layout::RowMajor),
                   {batch[0], batch[1], own[2], own[3]});
}

} // namespace

rt::AttentionStep makeAttentionStep(PlanBuilder &builder,
                                    const LibraryCall &call) {
  Operation *op = call.getContraction();
  Shape shape = getShape(call.getResult());
  rt::Dims batch = {shape[0], shape[2]};
  rt::AttentionStep step;
  step.query = getHeads(builder, op->getOperand(0), batch);
  step.key = getHeads(builder, op->getOperand(1), batch);
  step.value = getHeads(builder, op->getOperand(2), batch);
  if (Value bias = detail::getPresent(op->getOperands(), 3))
    step.bias = broadcast(builder.getPacked(bias, Layout::RowMajor),
                          {batch[0], batch[1], shape[1], step.key.dims[2]});
  step.scale =
      op->getAttrOfType<FloatAttr>("scale").getValue().convertToFloat();
  step.out = builder.allocate(call.getResult(), Layout::RowMajor);
  std::swap(step.out.dims[1], step.out.dims[2]);
  std::swap(step.out.strides[1], step.out.strides[2]);
  return step;
}

rt::MatmulStep makeMatmulStep(PlanBuilder &builder, const LibraryCall &call) {
  Operation *op = call.getContraction();
  Value lhs = op->getOperand(0), rhs = op->getOperand(1);
  Form left = getRank(lhs) == 1 ? Form::RowVector : Form::Plain;
  Form right = getRank(rhs) == 1 ? Form::ColumnVector : Form::Plain;
  Shape shape = getShape(call.getResult());
  Shape batch = shape.drop_back((left == Form::Plain) + (right == Form::Plain));

  rt::MatmulStep step;
  if (auto gemm = dyn_cast<GemmOp>(op)) {
    left = gemm.getTransA() ? Form::Transposed : left;
    right = gemm.getTransB() ? Form::Transposed : right;
    step.alpha = gemm.getAlpha().convertToFloat();
  }
  step.lhs = getMatrices(builder, lhs, batch, left);
  step.rhs = getMatrices(builder, rhs, batch, right);
  foldBatchIntoRows(step);

  rt::Dims dims = {step.lhs.dims[0], step.lhs.dims[1], step.rhs.dims[2]};
  constexpr Layout kLayout = Layout::RowMajor;
  step.bias = getBias(builder, call);
  if (call.residual)
    step.residual = reshapePacked(
        builder.getPacked(call.residual, shape, kLayout), dims, kLayout);
  step.beta = call.beta;
  step.activation = call.activation;
  step.out =
      reshapePacked(builder.allocate(call.getResult(), kLayout), dims, kLayout);
  return step;
}

rt::ConvStep makeConvStep(PlanBuilder &builder, const LibraryCall &call) {
  auto conv = cast<ConvOp>(call.getContraction());
  SmallVector<WindowAxis> window = resolveWindow(conv);
  // The libraries start at two spatial axes, so a line is an image of one row.
  bool isLine = window.size() == 1;
  if (isLine)
    window.insert(window.begin(), WindowAxis());
  constexpr Layout kLayout = Layout::ChannelsLast;
  auto asImage = [&](rt::View view) {
    if (isLine)
      insertUnitAxis(view, 2);
    return reshapePacked(view, view.dims, kLayout);
  };

  rt::ConvStep step;
  step.input = asImage(builder.getPacked(conv.getInput(), kLayout));
  step.filter = asImage(builder.getPacked(conv.getFilter(), kLayout));
  step.bias = getBias(builder, call);
  if (call.residual)
    step.residual = asImage(builder.getPacked(call.residual, kLayout));
  step.out = asImage(builder.allocate(call.getResult(), kLayout));
  for (const WindowAxis &axis : window) {
    step.strides.push_back(axis.stride);
    step.dilations.push_back(axis.dilation);
    step.padsBefore.push_back(axis.padBefore);
    step.padsAfter.push_back(axis.padAfter);
  }
  step.groups = static_cast<int64_t>(conv.getGroup());
  step.activation = call.activation;
  return step;
}

} // namespace amp::codegen
