#include "Execute/Evaluator.h"

#include "Execute/Frame.h"
#include "amp/Analysis/Shapes.h"
#include "amp/Codegen/Disputes.h"
#include "amp/Dialect/Constants.h"
#include "amp/Formats/OnnxBodies.h"
#include "amp/Passes/Expand.h"

using namespace mlir;

namespace amp::exec {

/// A loop can bring a new shape on every trip, so the caches start afresh.
static constexpr size_t kMostShapes = 1 << 16, kMostExpansions = 1 << 10;

static constexpr const char *kNoKernel = "there is no kernel for this operator";

bool isParameter(Operation *op, size_t operand) {
  if (auto foreign = dyn_cast<ForeignOp>(op))
    return isExpansionParameter(foreign, operand);
  if (isa<PadOp>(op))
    return operand == 1 || operand == 3;
  if (isa<ResizeOp>(op))
    return operand > 1;
  if (op->hasTrait<Reduction>() || isa<ReshapeOp, SqueezeOp, UnsqueezeOp,
                                       ExpandOp, TileOp, SliceOp, SplitOp>(op))
    return operand > 0;
  return isa<ConstantOfShapeOp, RangeOp>(op);
}

static CacheKey getStandInKey(const Call &call, bool withSizes = true) {
  CacheKey key;
  key.add(Formula(call.op));
  key.add(call.op->getNumResults());
  for (Type type : call.op->getResultTypes())
    key.add(getElementType(type));
  for (auto [index, operand] : llvm::enumerate(call.operands)) {
    key.add(operand.tensor ? operand.tensor->rank() : -1);
    if (!operand.tensor)
      continue;
    key.add(operand.tensor->type);
    if (!withSizes)
      continue;
    for (int64_t size : operand.tensor->dims)
      key.add(size);
    if (!isParameter(call.op, index))
      continue;
    Array packed = pack(*operand.tensor);
    key.bytes += StringRef(reinterpret_cast<const char *>(packed.data),
                           packed.count() * packed.width());
  }
  return key;
}

static SmallVector<Type> getStaticTypes(const Call &call) {
  MLIRContext *context = call.op->getContext();
  return llvm::map_to_vector(call.operands, [&](const Datum &operand) -> Type {
    if (!operand.tensor && !operand.sequence)
      return NoneType::get(context);
    const Array &array = operand.getTensor();
    return RankedTensorType::get(array.dims,
                                 codegen::toElementType(array.type, context));
  });
}

/// A function of the op alone, as a plan would see it: its shapes are static
/// and its parameters constant. It takes all the op's operands.
static OwningOpRef<func::FuncOp> makeStandIn(const Call &call) {
  ImplicitLocOpBuilder b(call.op->getLoc(), call.op->getContext());
  SmallVector<Type> types = getStaticTypes(call);
  OwningOpRef<func::FuncOp> function =
      func::FuncOp::create(b.getLoc(), "op", b.getFunctionType(types, {}));
  b.setInsertionPointToEnd(function->addEntryBlock());
  Operation *copy = call.op->cloneWithoutRegions();
  for (auto [index, type] : llvm::enumerate(types)) {
    Value operand = function->getArgument(index);
    if (call.has(index) && isParameter(call.op, index)) {
      TensorRef tensor = toTensor(call[index]);
      ArrayRef bytes(reinterpret_cast<const char *>(tensor->data.data()),
                     tensor->data.size());
      operand = ConstantOp::create(b, type,
                                   makeElements(cast<RankedTensorType>(type),
                                                "parameter", {bytes, tensor}));
    }
    copy->setOperand(index, operand);
  }
  func::ReturnOp::create(b, b.insert(copy)->getResults());
  return function;
}

/// Beside a size of 0, any size suits a reshape's -1. It gets what it would
/// have had, were the tensor not empty. Nothing for any other op.
static std::optional<Dims> findEmptyReshape(const Call &call) {
  if (!isa<ReshapeOp>(call.op) || call[0].count() != 0)
    return std::nullopt;
  auto multiply = [](const Dims &dims) {
    Dim product = 1;
    for (int64_t size : dims)
      product = product * std::max<int64_t>(size, 1);
    return product;
  };
  Dims target = call.readInts(1);
  for (auto [size, original] : llvm::zip(target, call[0].dims))
    if (size == 0 && !call.getInt("allowzero"))
      size = original;
  auto free = llvm::find(target, -1);
  if (free == target.end() || !llvm::is_contained(target, 0))
    return std::nullopt;
  *free = multiply(call[0].dims)
              .divideExactly(multiply(target))
              .getConstant()
              .value_or(-1);
  if (*llvm::min_element(target) < 0)
    return std::nullopt;
  return target;
}

Dims Evaluator::inferShape(const Call &call) {
  if (std::optional<Dims> empty = findEmptyReshape(call))
    return *empty;
  CacheKey key = getStandInKey(call);
  if (auto known = shapes.find(key.get()); known != shapes.end())
    return known->second;
  OwningOpRef<func::FuncOp> function = makeStandIn(call);
  ShapeAnalysis analysis(*function);
  if (!analysis.getErrors().empty())
    fail("it {0}", analysis.getErrors().front().message);
  Value result = function->front().back().getOperand(0);
  auto shape = analysis.get(result).getStaticShape();
  if (!shape)
    fail("its inputs do not give its output a shape");
  // A view takes no memory, but reading a vast one would never end.
  checkSize(call.getResultType(), ArrayRef<int64_t>(*shape));
  result.setType(RankedTensorType::get(*shape, getElementType(result)));
  codegen::warnIfDisputed(result.getDefiningOp());
  if (shapes.size() >= kMostShapes)
    shapes.clear();
  return shapes[key.get()] = Dims(shape->begin(), shape->end());
}

Data Evaluator::evaluateExpansion(const Call &call) {
  CacheKey key = getStandInKey(call);
  auto function = expansions.lookup(key.get());
  if (!function) {
    function = std::make_shared<OwningOpRef<func::FuncOp>>(makeStandIn(call));
    auto op = cast<ForeignOp>((*function)->front().back().getPrevNode());
    if (!canExpand(op))
      fail("there is no kernel for its types");
    if (std::optional<std::string> problem = expand(op, /*unroll=*/false))
      fail("{0}", *problem);
    if (expansions.size() >= kMostExpansions)
      expansions.clear();
    expansions[key.get()] = function;
  }
  return Frame(*this).run((*function)->front(), call.operands);
}

static Block &getMainBlock(ModuleOp body) {
  return cast<func::FuncOp>(body.getBody()->front()).front();
}

Data Evaluator::evaluateBody(const Call &call) {
  OwningOpRef<ModuleOp> &module =
      bodies[getStandInKey(call, /*withSizes=*/false).get()];
  if (!module)
    module = importOnnxBody(cast<ForeignOp>(call.op), getStaticTypes(call));
  if (!module)
    fail("{0}", kNoKernel);
  Block &body = getMainBlock(*module);
  Data arguments;
  for (const Datum &operand : call.operands)
    if (operand.tensor)
      arguments.push_back(
          convert(*operand.tensor, codegen::toDType(getElementType(
                                       body.getArgument(arguments.size())))));
  Data present = Frame(*this).run(body, arguments);
  Data results(call.op->getNumResults());
  const Datum *next = present.begin();
  for (auto [index, type] : llvm::enumerate(call.op->getResultTypes()))
    if (!isa<NoneType>(type))
      results[index] =
          convert((next++)->getTensor(), call.getResultType(index));
  return results;
}

Data Evaluator::evaluateForeign(const Call &call) {
  auto op = cast<ForeignOp>(call.op);
  if (Routine routine = findRoutine(op))
    return routine(call);
  return hasExpansion(op) ? evaluateExpansion(call) : evaluateBody(call);
}

/// What stands in the way, but for a foreign op's want of a kernel.
static std::optional<std::string> findTypeObstacle(Operation *op) {
  if (!isa_and_present<AmpDialect>(op->getDialect()))
    return kNoKernel;
  for (Type type : op->getResultTypes())
    if (isa<TensorType>(type) && !isPlainElement(getElementType(type)))
      return llvm::formatv("there is no kernel for elements of type {0}",
                           getElementType(type))
          .str();
  auto foreign = dyn_cast<ForeignOp>(op);
  return foreign && hasExpansion(foreign) ? findExpansionObstacle(foreign)
                                          : codegen::checkModes(op);
}

std::optional<std::string> Evaluator::findObstacle(Operation *op) {
  auto foreign = dyn_cast<ForeignOp>(op);
  if (!foreign || findRoutine(foreign) || hasExpansion(foreign))
    return findTypeObstacle(op);
  if (foreign.getFormat() != "onnx")
    return Parameters(op).getString("obstacle", kNoKernel).str();
  OwningOpRef<ModuleOp> body = importOnnxBody(foreign, op->getOperandTypes());
  if (!body)
    return kNoKernel;
  std::optional<std::string> obstacle = findTypeObstacle(op);
  getMainBlock(*body).walk([&](Operation *inner) {
    if (!obstacle && !inner->hasTrait<OpTrait::IsTerminator>())
      obstacle = findObstacle(inner);
  });
  return obstacle;
}

Data Evaluator::evaluate(Operation *op, ArrayRef<Datum> operands) {
  if (auto constant = dyn_cast<ConstantOp>(op))
    return {Array(constant.getValue())};
  if (isa<NoneOp>(op))
    return {};
  Call call(op, operands, kernels);
  if (std::optional<std::string> obstacle = findTypeObstacle(op))
    fail("{0}", *obstacle);
  if (isa<ForeignOp>(op))
    return evaluateForeign(call);
  if (op->hasTrait<Pointwise>())
    return {evaluatePointwise(call)};
  if (isa<SplitOp>(op))
    return evaluateSplit(call);
  Dims shape = inferShape(call);
  if (isa<BatchNormOp>(op))
    return {evaluatePointwise(call)};
  for (auto family : {evaluateRows, evaluateWindow})
    if (std::optional<Array> result = family(call, shape))
      return {std::move(*result)};
  return {evaluateMovement(call, shape)};
}

} // namespace amp::exec
