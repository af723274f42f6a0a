#include "Session/PiecePlan.h"

#include "Execute/Planning.h"
#include "amp/Dialect/Constants.h"
#include "amp/Dialect/Geometry.h"
#include "mlir/IR/IRMapping.h"
#include "llvm/ADT/MapVector.h"

using namespace mlir;

namespace amp::exec {
namespace {

/// Keeps the first error from being reported. Warnings pass.
class ErrorTrap {
public:
  explicit ErrorTrap(MLIRContext *context)
      : handler(context, [this](Diagnostic &said) {
          bool isError = said.getSeverity() == DiagnosticSeverity::Error;
          if (isError && first.empty())
            first = said.str();
          return success(isError);
        }) {}

  std::string first;

private:
  ScopedDiagnosticHandler handler;
};

RankedTensorType getStaticType(const Array &array, MLIRContext *context) {
  return RankedTensorType::get(array.dims,
                               codegen::toElementType(array.type, context));
}

Value makeConstant(OpBuilder &b, Location location, const Array &array) {
  RankedTensorType type = getStaticType(array, b.getContext());
  // A copy, since the caller's inputs last for one run.
  auto tensor = std::make_shared<rt::Tensor>(*toTensor(array));
  ArrayRef bytes(reinterpret_cast<const char *>(tensor->data.data()),
                 tensor->data.size());
  return ConstantOp::create(b, location, type,
                            makeElements(type, "parameter", {bytes, tensor}));
}

bool overruns(ArrayRef<int64_t> indices, int64_t size) {
  return llvm::any_of(
      indices, [&](int64_t index) { return index < -size || index >= size; });
}

bool overruns(ArrayRef<Datum> data,
              ArrayRef<std::pair<size_t, int64_t>> watched) {
  return llvm::any_of(watched, [&](auto each) {
    return overruns(readInts(data[each.first].getTensor()), each.second);
  });
}

} // namespace

std::string PiecePlan::getKey(const Stage &piece, ArrayRef<Array> inputs) {
  CacheKey key;
  for (auto [value, array] : llvm::zip(piece.inputs, inputs)) {
    key.add(array.type);
    key.add(array.rank());
    for (int64_t size : array.dims)
      key.add(size);
    if (!piece.fixed.contains(value))
      continue;
    Array packed = pack(array);
    key.bytes += StringRef(reinterpret_cast<const char *>(packed.data),
                           packed.count() * packed.width());
  }
  return key.get().str();
}

PiecePlan::PiecePlan(const Stage &piece, ArrayRef<Array> inputs,
                     Evaluator &evaluator)
    : weights(*piece.ops.front()->getContext()) {
  weights.adoptFrom([&] { extract(piece, inputs); });
  ErrorTrap trap(function.getContext());
  if (failed(specialize(evaluator))) {
    obstacle = trap.first;
    function = nullptr;
    return;
  }
  dropUnusedArguments();
  obstacle = findPlanObstacle(function);
}

void PiecePlan::extract(const Stage &piece, ArrayRef<Array> inputs) {
  Location location = piece.ops.front()->getLoc();
  module = ModuleOp::create(location);
  auto b = OpBuilder::atBlockEnd(module->getBody());
  function =
      func::FuncOp::create(b, location, "piece", b.getFunctionType({}, {}));
  Block *body = function.addEntryBlock();
  b.setInsertionPointToEnd(body);

  IRMapping mapping;
  for (auto [index, value, array] : llvm::enumerate(piece.inputs, inputs)) {
    if (piece.fixed.contains(value)) {
      mapping.map(value, makeConstant(b, value.getLoc(), array));
      continue;
    }
    mapping.map(value, body->addArgument(getStaticType(array, b.getContext()),
                                         value.getLoc()));
    sources.push_back(index);
  }
  for (Operation *op : piece.ops) {
    for (Value operand : op->getOperands())
      if (isa<NoneType>(operand.getType()))
        mapping.map(operand, NoneOp::create(b, location, operand.getType()));
      else if (!mapping.contains(operand))
        b.clone(*operand.getDefiningOp(), mapping);
    b.clone(*op, mapping);
  }
  auto outputs = llvm::map_to_vector(
      piece.outputs, [&](Value value) { return mapping.lookup(value); });
  func::ReturnOp::create(b, location, outputs);
  function.setType(b.getFunctionType(body->getArgumentTypes(),
                                     ValueRange(outputs).getTypes()));
}

/// The shape analysis follows only the usual arithmetic on sizes. This
/// evaluates whatever else a shape needs of constants, and says if there was
/// any.
bool PiecePlan::foldParameters(Evaluator &evaluator) {
  Block &body = function.front();
  DenseSet<Operation *> closed, needed;
  SmallVector<OpOperand *> parameters;
  for (Operation &op : body.without_terminator()) {
    bool isClosed = !op.getNumRegions();
    for (OpOperand &use : op.getOpOperands()) {
      Operation *source = use.get().getDefiningOp();
      if (!closed.contains(source)) {
        isClosed = false;
      } else if (isParameter(&op, use.getOperandNumber()) &&
                 !isa<ConstantOp, NoneOp>(source)) {
        parameters.push_back(&use);
        needed.insert(source);
      }
    }
    if (isClosed)
      closed.insert(&op);
  }
  for (Operation &op : llvm::reverse(body))
    if (needed.contains(&op))
      for (Value operand : op.getOperands())
        needed.insert(operand.getDefiningOp());

  DenseMap<Value, Datum> known;
  for (Operation &op : body) {
    if (!needed.contains(&op))
      continue;
    Data results = evaluator.evaluate(
        &op, llvm::map_to_vector<1>(op.getOperands(), [&](Value operand) {
          return known.lookup(operand);
        }));
    for (auto [result, datum] : llvm::zip(op.getResults(), results))
      known[result] = std::move(datum);
  }
  if (parameters.empty())
    return false;
  weights.adoptFrom([&] {
    for (OpOperand *use : parameters) {
      OpBuilder b(use->getOwner());
      use->set(makeConstant(b, use->get().getLoc(),
                            known.lookup(use->get()).getTensor()));
    }
  });
  return true;
}

LogicalResult PiecePlan::specialize(Evaluator &evaluator) {
  for (bool folded = true; folded;) {
    LogicalResult prepared = success();
    weights.adoptFrom([&] { prepared = prepareForPlan(function); });
    if (failed(prepared))
      return failure();
    try {
      folded = foldParameters(evaluator);
    } catch (const std::runtime_error &problem) {
      return emitError(function.getLoc(), problem.what());
    }
  }
  return success();
}

/// One that gave only its shape need not be copied to the device.
void PiecePlan::dropUnusedArguments() {
  Block &body = function.front();
  SmallVector<size_t> kept;
  for (auto [argument, source] : llvm::zip(body.getArguments(), sources))
    if (!argument.use_empty())
      kept.push_back(source);
  sources = std::move(kept);
  body.eraseArguments([](BlockArgument each) { return each.use_empty(); });
  function.setType(FunctionType::get(function.getContext(),
                                     body.getArgumentTypes(),
                                     body.back().getOperandTypes()));
}

Data PiecePlan::getArguments(ArrayRef<Array> inputs) const {
  return llvm::map_to_vector<1>(
      sources, [&](size_t source) { return Datum(inputs[source]); });
}

/// Indices that the piece computes become results, for the host to check.
void PiecePlan::watchIndices() {
  Block &body = function.front();
  llvm::MapVector<Value, int64_t> sizes;
  for (Operation &op : body) {
    if (!isa<GatherOp, GatherElementsOp>(op))
      continue;
    Value source = op.getOperand(1);
    auto table = cast<RankedTensorType>(op.getOperand(0).getType());
    auto axis = normalizeAxis(Parameters(&op).getInt("axis"), table.getRank());
    if (!axis || !cast<ShapedType>(source.getType()).getNumElements())
      continue;
    while (isa_and_present<ReshapeOp, FlattenOp, SqueezeOp, UnsqueezeOp,
                           IdentityOp, ExpandOp, TileOp, TransposeOp>(
        source.getDefiningOp()))
      source = source.getDefiningOp()->getOperand(0);
    int64_t &size = sizes.try_emplace(source, INT64_MAX).first->second;
    size = std::min(size, table.getDimSize(*axis));
  }
  Operation &end = body.back();
  for (auto [source, size] : sizes) {
    if (size == 0) {
      alwaysOverruns = true;
    } else if (ElementsAttr constant = getConstant(source)) {
      alwaysOverruns |= overruns(getInts(constant), size);
    } else if (auto argument = dyn_cast<BlockArgument>(source)) {
      indexArguments.emplace_back(argument.getArgNumber(), size);
    } else {
      indexResults.emplace_back(end.getNumOperands(), size);
      end.insertOperands(end.getNumOperands(), source);
    }
  }
  function.setType(FunctionType::get(
      function.getContext(), body.getArgumentTypes(), end.getOperandTypes()));
}

void PiecePlan::compile(rt::Backend &backend, const CodegenOptions &options) {
  watchIndices();
  ErrorTrap trap(function.getContext());
  std::optional<rt::Plan> plan;
  weights.adoptFrom([&] { plan = compilePlan(function, options); });
  if (!plan)
    fail("{0}", trap.first);
  auto loaded = backend.load(std::make_shared<rt::Plan>(std::move(*plan)));
  check(loaded.status());
  executable = std::move(*loaded);
}

std::optional<Data> PiecePlan::run(ArrayRef<Datum> arguments) {
  if (alwaysOverruns || overruns(arguments, indexArguments))
    return std::nullopt;
  std::vector<rt::Tensor> tensors;
  for (const Datum &argument : arguments) {
    const Array &array = argument.getTensor();
    tensors.push_back(allocate(array.type, array.dims));
    Reader(array).copy(0, array.count(), tensors.back().data.data());
  }
  auto results = executable->run(tensors);
  check(results.status());
  Data outputs;
  for (rt::Tensor &result : *results)
    outputs.emplace_back(std::move(result));
  if (overruns(outputs, indexResults))
    return std::nullopt;
  outputs.pop_back_n(indexResults.size());
  return outputs;
}

} // namespace amp::exec
