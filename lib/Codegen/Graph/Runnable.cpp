// Finds the ops that no plan can run.
#include "Graph/OpKinds.h"
#include "Graph/Prepare.h"
#include "amp/Dialect/Constants.h"
#include "amp/Dialect/Names.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;

namespace amp::codegen {
namespace {

/// Why something cannot be run, if it cannot.
using Obstacle = std::optional<std::string>;

Obstacle checkType(Type type) {
  // More than any device holds, and few enough that no byte offset overflows.
  constexpr double kMaxElements = 0x1p40;
  if (isa<NoneType>(type))
    return {};
  auto tensor = dyn_cast<TensorType>(type);
  if (!tensor || !isPlainElement(tensor.getElementType()))
    return llvm::formatv("plans cannot hold a value of type {0}", type).str();
  if (!tensor.hasStaticShape())
    return "its shape is not known before the model runs";
  double count = 1;
  for (int64_t size : tensor.getShape())
    count *= static_cast<double>(size);
  if (count > kMaxElements)
    return llvm::formatv("{0} is too large", type).str();
  return {};
}

Obstacle needConstants(StringRef what, ArrayRef<Value> operands) {
  for (Value operand : operands)
    if (operand && !isEmpty(operand) && !getConstant(operand))
      return "its " + what.str() + " are not known before the model runs";
  return {};
}

Obstacle needOneOf(StringRef what, StringRef value, ArrayRef<StringRef> known) {
  if (llvm::is_contained(known, value))
    return {};
  return llvm::formatv("{0} '{1}' is not supported", what, value).str();
}

Obstacle checkResize(ResizeOp op) {
  for (const Obstacle &obstacle :
       {needOneOf("mode", op.getMode(), {"nearest", "linear", "cubic"}),
        needOneOf("coordinate transformation",
                  op.getCoordinateTransformationMode(),
                  {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel",
                   "tf_half_pixel_for_nn", "align_corners", "asymmetric"}),
        needOneOf(
            "rounding", op.getNearestMode(),
            {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"})})
    if (obstacle)
      return obstacle;
  return {};
}

Obstacle checkOperands(Operation *op) {
  if (op->hasTrait<Reduction>())
    return needConstants("axes", detail::getPresent(op->getOperands(), 1));
  if (auto slice = dyn_cast<SliceOp>(op))
    return needConstants("bounds", {slice.getStarts(), slice.getEnds(),
                                    slice.getAxes(), slice.getSteps()});
  if (auto pad = dyn_cast<PadOp>(op))
    return needConstants("pads", {pad.getPads(), pad.getAxes()});
  if (auto resize = dyn_cast<ResizeOp>(op))
    return needConstants("scales", resize.getScales());
  return {};
}

/// What stands in the way whatever the op's operands are.
Obstacle checkOperator(Operation *op) {
  if (isa<IfOp, LoopOp, ScanOp>(op))
    return "control flow is not supported";
  if (isa<ForeignOp>(op) || !isa_and_nonnull<AmpDialect>(op->getDialect()))
    return "there is no kernel for this operator";
  return checkModes(op);
}

} // namespace

Obstacle checkModes(Operation *op) {
  if (auto pad = dyn_cast<PadOp>(op))
    return needOneOf("mode", pad.getMode(),
                     {"constant", "edge", "reflect", "wrap"});
  if (auto resize = dyn_cast<ResizeOp>(op))
    return checkResize(resize);
  return {};
}

LogicalResult checkRunnable(func::FuncOp function) {
  if (!function.getBody().hasOneBlock())
    return function.emitError("cannot run a function that is not one block");

  bool runnable = true;
  DenseSet<Value> missing;
  for (BlockArgument input : function.getArguments()) {
    Obstacle obstacle = checkType(input.getType());
    if (isa<NoneType>(input.getType()))
      obstacle = "it is not a tensor";
    if (!obstacle)
      continue;
    emitError(input.getLoc())
        << "cannot run with " << describeSource(input) << ": " << *obstacle;
    missing.insert(input);
    runnable = false;
  }

  for (Operation &op : function.front().without_terminator()) {
    bool depends = llvm::any_of(op.getOperands(), [&](Value operand) {
      return missing.contains(operand);
    });
    Obstacle obstacle = checkOperator(&op);
    if (!obstacle && !depends) {
      obstacle = checkOperands(&op);
      for (Type type : op.getResultTypes())
        if (!obstacle)
          obstacle = checkType(type);
    }
    if (obstacle) {
      emitError(op.getLoc())
          << "cannot run " << describe(&op) << ": " << *obstacle;
      runnable = false;
    }
    if (obstacle || depends)
      missing.insert_range(op.getResults());
  }

  if (llvm::any_of(function.front().getTerminator()->getOperandTypes(),
                   llvm::IsaPred<NoneType>))
    return function.emitError("cannot run a function with an absent output");
  return success(runnable);
}

} // namespace amp::codegen
