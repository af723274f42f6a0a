#include "Measure/Workbench.h"

#include "amp/Analysis/TypeGraph.h"
#include "amp/Codegen/SpanKernel.h"
#include "amp/Dialect/Constants.h"
#include "amp/Dialect/Names.h"
#include "amp/Dialect/Ops.h"
#include "amp/Passes/Passes.h"
#include "mlir/IR/DialectResourceBlobManager.h"
#include "llvm/Support/xxhash.h"

using namespace mlir;
using namespace amp;
using namespace amp::measure;

/// An op's address can be reused once it is erased, so its number rides on it.
static constexpr StringLiteral kIdAttr = "amp.node";

std::optional<OpId> measure::getOpId(Operation *op) {
  auto id = op->getAttrOfType<IntegerAttr>(kIdAttr);
  return id ? std::optional<OpId>(id.getInt()) : std::nullopt;
}

Variant::Variant(func::FuncOp function) : function(function) {
  function.walk([&](Operation *op) {
    if (std::optional<OpId> id = getOpId(op))
      ops[*id] = op;
  });
}

static Operation *findTwin(const Variant &variant, Operation *op) {
  std::optional<OpId> id = getOpId(op);
  return id ? variant.ops.lookup(*id) : nullptr;
}

Type Variant::getLowType(Operation *op) const {
  Operation *twin = findTwin(*this, op);
  if (!twin || !isComputation(twin))
    return {};
  for (TypeGroup &group : cast<PrecisionOpInterface>(twin).getTypeGroups())
    if (Type type = getElementType(group.getValues().front());
        group.painted && isLow(type))
      return type;
  return {};
}

bool Variant::isPinned(Operation *op) const {
  Operation *twin = findTwin(*this, op);
  return twin && twin->hasAttr(kPinAttr);
}

void Variant::pin(const Pins &pins) const {
  for (const auto &[id, reason] : pins) {
    Operation *op = ops.at(id);
    Builder builder(op);
    op->setAttr(kPinAttr, TypeAttr::get(builder.getF32Type()));
    op->setAttr(kPinReasonAttr, builder.getStringAttr(reason));
  }
}

Workbench::Workbench(Job &job, func::FuncOp function)
    : job(job), function(function), shipped(shippedOptions, &job.context) {
  Builder builder(&job.context);
  OpId next = 0;
  function.getBody().walk([&](Operation *op) {
    auto cast = dyn_cast<CastOp>(op);
    if (!isa<ConstantOp, NoneOp>(op) && !isPart(op) &&
        !op->hasTrait<OpTrait::IsTerminator>() &&
        !(cast && isMixable(getElementType(cast))))
      op->setAttr(kIdAttr, builder.getI64IntegerAttr(next++));
  });
}

Workbench::~Workbench() {
  job.module->walk([](Operation *op) { op->removeAttr(kIdAttr); });
}

Variant Workbench::copy(const Variant &variant) const {
  func::FuncOp source = variant.function;
  OwningOpRef<ModuleOp> module = source->getParentOfType<ModuleOp>().clone();
  Variant copied(module->lookupSymbol<func::FuncOp>(source.getName()));
  copied.module = std::move(module);
  return copied;
}

/// The job's own passes will give the remarks and warnings, once.
static LogicalResult runQuietly(PassManager &manager, ModuleOp module) {
  ScopedDiagnosticHandler handler(module.getContext(), [](Diagnostic &said) {
    return success(said.getSeverity() != DiagnosticSeverity::Error);
  });
  return manager.run(module);
}

static void widenAll(func::FuncOp function) {
  Type f32 = Float32Type::get(function.getContext());
  auto widen = [&](ValueRange values) {
    for (Value value : values)
      if (isLow(getElementType(value)))
        value.setType(withElementType(value.getType(), f32));
  };
  function.walk([&](Block *block) { widen(block->getArguments()); });
  function.walk([&](Operation *op) {
    widen(op->getResults());
    auto known = dyn_cast<PrecisionOpInterface>(op);
    if (ElementsAttr payload = known ? known.getPayload() : nullptr;
        payload && isLow(payload.getElementType()))
      known.setPayload(convertElements(payload, f32));
  });
  for (unsigned i = 0; i < function.getNumArguments(); ++i)
    if (auto value = function.getArgAttrOfType<ElementsAttr>(i, kDefaultAttr);
        value && isLow(value.getElementType()))
      function.setArgAttr(i, kDefaultAttr, convertElements(value, f32));
  Block &body = function.front();
  function.setType(function.getFunctionType().clone(
      body.getArgumentTypes(), body.getTerminator()->getOperandTypes()));
}

LogicalResult Workbench::prepare() {
  original = copy(Variant(function));
  original.module->walk([&](ConstantOp op) { kept.insert(op.getValue()); });
  reference = copy(original);
  PassManager manager(&job.context);
  manager.addPass(createCheckShapesPass());
  manager.addPass(createRepairPass());
  manager.addPass(createCheckTypesPass());
  if (failed(runQuietly(manager, *reference.module)))
    return failure();
  widenAll(reference.function);

  auto created = Interpreter::create(job.context);
  if (failed(created))
    return failure();
  interpreter = std::move(*created);
  return interpreter->checkRunnable(reference.function);
}

/// A resource lives as long as its context, so each trial would leave its own
/// narrowed weights behind.
void Workbench::shareWeights(ModuleOp module) {
  SmallVector<DenseResourceElementsAttr> spare;
  module.walk([&](ConstantOp op) {
    auto value = dyn_cast<DenseResourceElementsAttr>(op.getValue());
    if (!value || kept.contains(value))
      return;
    uint64_t hash = llvm::xxh3_64bits(
        StringRef(value.getData().data(), value.getData().size()));
    ElementsAttr first =
        weights.try_emplace({value.getType(), hash}, value).first->second;
    kept.insert(first);
    op.setPayload(first);
    if (first != value)
      spare.push_back(value);
  });
  for (DenseResourceElementsAttr value : spare)
    value.getRawHandle().getResource()->setBlob({});
}

FailureOr<Variant> Workbench::convert(const Pins &pins,
                                      const PolicyOptions &policy) {
  Variant variant = copy(original);
  variant.pin(pins);
  PassManager manager(&job.context);
  buildMixedPrecisionPipeline(manager, policy, &variant.log);
  if (failed(runQuietly(manager, *variant.module)))
    return failure();
  shareWeights(*variant.module);
  return variant;
}

Type Workbench::getLowType() const {
  return getMembers(job.policy.dtype == "f16" ? kF16 : kBF16, &job.context)[0];
}

bool Workbench::isExact(Operation *op) const {
  return isa<CastOp>(op) || shipped.lookup(op).list == List::Clear;
}

FailureOr<std::vector<TensorRef>>
Workbench::run(const Variant &variant, const SampleSet &samples, size_t index,
               Progress &progress, Interpreter::Observer observer,
               Interpreter::Editor editor) {
  progress.show(0);
  FailureOr<std::vector<TensorRef>> inputs = samples.read(index);
  if (failed(inputs))
    return failure();
  func::FuncOp entry = variant.function;
  for (auto [input, type] : llvm::zip(*inputs, entry.getArgumentTypes()))
    if (Type element = getElementType(type); input && isLow(element))
      input = std::make_shared<rt::Tensor>(
          rt::convert(*input, codegen::toDType(element)));

  ScopedDiagnosticHandler handler(&job.context, [&](Diagnostic &said) {
    if (said.getSeverity() == DiagnosticSeverity::Error)
      said.attachNote() << "the sample is " << samples.getOrigin(index);
    return failure();
  });
  double done = 0;
  auto outputs = interpreter->run(
      entry, *inputs,
      [&](Operation *op, ArrayRef<TensorRef> operands,
          ArrayRef<TensorRef> results) {
        observer(op, operands, results);
        if (op->getParentOp() == entry && getOpId(op))
          progress.show(++done / variant.ops.size());
      },
      editor);
  progress.finishRun();
  return outputs;
}
