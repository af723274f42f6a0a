#include "Graph/Prepare.h"

#include "Graph/Editor.h"
#include "Graph/OpKinds.h"
#include "amp/Codegen/Disputes.h"
#include "amp/Dialect/Constants.h"
#include "amp/Dialect/Names.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;

namespace amp::codegen {
namespace {

void foldMeasure(Editor &b, Operation *op) {
  Value input = op->getOperand(0), result = op->getResult(0);
  rt::Dims values = {getCount(getShape(input))};
  if (auto shape = dyn_cast<ShapeOp>(op)) {
    int64_t start = wrapAxis(static_cast<int64_t>(shape.getStart()), input);
    values = getShape(input).slice(
        std::clamp<int64_t>(start, 0, getRank(input)), getShape(result)[0]);
  }
  result.replaceAllUsesWith(b.cast(b.reshape(b.ints(values), getShape(result)),
                                   getElementType(result)));
  op->erase();
}

/// Makes `op` compute in f32, with casts around it.
void widen(Editor &b, Operation *op) {
  for (OpOperand &use : op->getOpOperands())
    if (!isa<NoneType>(use.get().getType()))
      use.set(b.cast(use.get(), b.getF32Type()));
  Value result = op->getResult(0);
  Type narrow = result.getType();
  result.setType(withElementType(narrow, b.getF32Type()));
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointAfter(op);
  auto cast = CastOp::create(b, narrow, result);
  result.replaceAllUsesExcept(cast, cast);
}

/// A kernel can take only so many pointers, so a longer list becomes a tree.
constexpr size_t kMaxOperands = 32;

void splitVariadic(Editor &b, Operation *op) {
  if (isLow(getElementType(op->getResult(0))))
    widen(b, op);
  Value result = op->getResult(0);
  StringRef name = isa<MeanOp>(op) ? SumOp::getOperationName()
                                   : op->getName().getStringRef();
  SmallVector<Value> level = op->getOperands();
  while (level.size() > 1) {
    SmallVector<Value> next;
    for (ArrayRef<Value> rest = level; !rest.empty();) {
      ArrayRef<Value> part = rest.take_front(kMaxOperands);
      OperationState state(b.getLoc(), name, part, result.getType());
      next.push_back(b.create(state)->getResult(0));
      rest = rest.drop_front(part.size());
    }
    level = std::move(next);
  }
  Value total = level.front();
  if (isa<MeanOp>(op)) {
    Value count = b.reshape(b.ints(int64_t{op->getNumOperands()}), {});
    total = b.combine<DivOp>({total, b.cast(count, getElementType(result))});
  }
  result.replaceAllUsesWith(total);
  op->erase();
}

/// Tensor cores take low channels in eights. The zeros cost little, as they
/// join the kernel that produces the input or makes it channels-last.
void padChannels(Editor &b, ConvOp conv, FilterPadder &padder) {
  Value input = conv.getInput();
  int64_t channels = getShape(input)[1];
  auto padded = static_cast<int64_t>(llvm::alignTo(channels, 8));
  if (padded == channels || conv.getGroup() != 1 ||
      !isLow(getElementType(input)) || !getConstant(conv.getFilter()))
    return;
  // A library call's result would need a copy just for this.
  Operation *source = input.getDefiningOp();
  while (isa_and_nonnull<ReluOp, AddOp>(source))
    source = source->getOperand(0).getDefiningOp();
  if (isa_and_nonnull<ConvOp>(source))
    return;

  rt::Dims pads(2 * getRank(input));
  pads[getRank(input) + 1] = padded - channels;
  conv.getInputMutable().set(
      b.make<PadOp>(withChannels(input, padded), {input, b.ints(pads)}));
  padder.pad(conv, padded);
}

} // namespace

void warnIfDisputed(Operation *any) {
  auto op = dyn_cast<ResizeOp>(any);
  if (!op || op.getCoordinateTransformationMode() != "align_corners" ||
      !op.getScales() || isEmpty(op.getScales()))
    return;
  constexpr double kRoundingOfAScale = 1e-3;
  for (auto [scale, from, to] :
       llvm::zip(getReals(getConstant(op.getScales())), getShape(op.getInput()),
                 getShape(op.getResult()))) {
    double exact = scale * static_cast<double>(from);
    if (to < 2 || std::abs(exact - static_cast<double>(to)) < kRoundingOfAScale)
      continue;
    emitWarning(op.getLoc())
        << llvm::formatv("{0} aligns corners at the size {1}, as ONNX Runtime "
                         "does; ONNX's reference aligns them at {2:F2}",
                         describe(op), to, exact)
               .str();
    return;
  }
}

void foldMeasures(func::FuncOp function) {
  for (Operation &op : llvm::make_early_inc_range(function.front())) {
    Editor b(&op);
    if (isa<ShapeOp, SizeOp>(op))
      foldMeasure(b, &op);
  }
}

void prepare(func::FuncOp function, const CodegenOptions &options) {
  constexpr int kFirstSmWithBF16 = 80;
  bool cuda = options.target.kind == rt::DeviceKind::Cuda;
  FilterPadder padder;
  for (Operation &each : llvm::make_early_inc_range(function.front())) {
    Operation *op = &each;
    Editor b(op);
    if (isa<MaxOp, MinOp, SumOp, MeanOp>(op)) {
      if (op->getNumOperands() > kMaxOperands)
        splitVariadic(b, op);
    } else if (isa<ResizeOp>(op)) {
      warnIfDisputed(op);
    } else if (cuda && isLibraryCall(op)) {
      if (options.target.sm < kFirstSmWithBF16 &&
          getElementType(op->getResult(0)).isBF16())
        widen(b, op);
      if (auto conv = dyn_cast<ConvOp>(op))
        padChannels(b, conv, padder);
    }
  }
}

} // namespace amp::codegen
