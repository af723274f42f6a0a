#include "amp/Driver/Session.h"

#include "Session/DerivedWeights.h"
#include "Session/Engine.h"
#include "Session/PlacedRun.h"
#include "Session/Timings.h"
#include "amp/Analysis/ShapeErrorMark.h"
#include "amp/Codegen/SpanKernel.h"
#include "amp/Dialect/Constants.h"
#include "amp/Dialect/Names.h"
#include "amp/Passes/Passes.h"

#include <list>

using namespace mlir;
using namespace amp;

namespace {
/// Where a model runs, and why not elsewhere.
struct Placement {
  rt::DeviceKind device = rt::DeviceKind::Cpu;
  std::string deviceName;
  std::vector<std::string> notes;
};

/// The shape of each of the model's inputs, or nothing where it is left out.
using Shapes = std::vector<std::optional<rt::Dims>>;

/// The model for one set of shapes. Each member may refer to those before it.
struct Specialization {
  Specialization(MLIRContext &context, Shapes shapes)
      : shapes(std::move(shapes)), weights(context) {}

  Shapes shapes;
  DerivedWeights weights;
  /// Compiling rewrites its copy, so indices are checked against another.
  OwningOpRef<ModuleOp> checked, compiled;
  func::FuncOp function;
  std::optional<Program> program;
  /// Why it does not run on another device.
  std::vector<std::string> notes;
};

/// How many runs in a row may compile before the interpreter is tried.
constexpr size_t kMostMisses = 4;

class CachingSession final : public Session {
public:
  explicit CachingSession(const SessionOptions &given)
      : options(given), job(given, Caller::Library),
        engine(job, options,
               [this](const rt::Backend &backend, ArrayRef<std::string> notes) {
                 placement = {backend.target().kind, backend.description(),
                              notes};
               }) {}

  LogicalResult open() override;
  FailureOr<std::vector<SessionArray>> run(std::vector<SessionArray> arrays,
                                           const rt::DeviceIo &io) override;
  SessionState getState() const override;
  SessionLog takeLog() override;

private:
  LogicalResult openSavedPlan();
  func::FuncOp findEntry(ModuleOp copy) const;
  LogicalResult runPass(ModuleOp module, std::unique_ptr<Pass> pass);
  FailureOr<Shapes> matchInputs(const Sample &sample);
  bool isWorthCompiling(const Shapes &shapes);
  LogicalResult prepare(const Sample &sample, Specialization &made,
                        bool compiles);
  FailureOr<Specialization *> specialize(const Sample &sample, Shapes shapes);

  SessionOptions options;
  Job job;
  Engine engine;
  /// Null for a saved plan.
  func::FuncOp entry;
  std::vector<SessionPort> inputs, outputs;
  /// What the engine last said.
  Placement placement;
  /// The most recently used first.
  std::list<Specialization> cache;
  size_t compilations = 0;
  /// Of the last run, if it skipped compiling.
  std::unique_ptr<Specialization> passing;
  /// The last shapes that skipped it, as many as the cache would have held.
  std::list<Shapes> skipped;
  /// The runs since one last found its shapes in the cache.
  size_t misses = 0;
  Timings timings;
  /// The arrays on the GPU that went through the host in the last run.
  std::vector<std::string> detours;
};
} // namespace

std::unique_ptr<Session> Session::create(const SessionOptions &options) {
  return std::make_unique<CachingSession>(options);
}

static SessionPort makePort(std::string name, Type type, bool hasDefault) {
  SessionPort port{std::move(name), std::nullopt, std::nullopt, hasDefault};
  auto tensor = dyn_cast<TensorType>(type);
  if (tensor && isPlainElement(tensor.getElementType()))
    port.type = codegen::toDType(tensor.getElementType());
  if (tensor && tensor.hasRank())
    port.dims = tensor.getShape();
  return port;
}

func::FuncOp CachingSession::findEntry(ModuleOp copy) const {
  return copy.lookupSymbol<func::FuncOp>(SymbolTable::getSymbolName(entry));
}

LogicalResult CachingSession::runPass(ModuleOp module,
                                      std::unique_ptr<Pass> pass) {
  PassManager manager(&job.context);
  manager.addPass(std::move(pass));
  return manager.run(module);
}

LogicalResult CachingSession::openSavedPlan() {
  if (!options.inputShapes.empty())
    return job.error() << "a saved plan has its input shapes already";
  FailureOr<Program> program = engine.readSavedPlan();
  if (failed(program) || failed(program->load()))
    return failure();
  Shapes shapes;
  for (const rt::Port &port : program->plan->inputs) {
    inputs.push_back({port.name, port.type, port.dims});
    shapes.emplace_back(port.dims);
  }
  for (const rt::Port &port : program->plan->outputs)
    outputs.push_back({port.name, port.type, port.dims});
  Specialization &only = cache.emplace_front(job.context, std::move(shapes));
  only.program = std::move(*program);
  only.notes = placement.notes;
  return success();
}

LogicalResult CachingSession::open() {
  if (isSavedPlan(options.path))
    return openSavedPlan();
  if (failed(job.load()))
    return failure();
  FailureOr<func::FuncOp> found = job.getEntryToRun();
  if (failed(found))
    return failure();
  entry = *found;

  // The check drops what the source declares, which each later one needs.
  OwningOpRef<ModuleOp> copy = job.module->clone();
  bool wellShaped = succeeded(runPass(*copy, createCheckShapesPass()));
  if (failed(runPass(*copy, createCheckTypesPass()))) {
    (job.error() << "a model whose types disagree cannot run").attachNote()
        << "help: converting it mends float types that disagree";
    return failure();
  }
  if (!wellShaped)
    return failure();
  for (auto [index, type] : llvm::enumerate(entry.getArgumentTypes()))
    if (!entry.getArgAttr(index, kVariableAttr))
      inputs.push_back(
          makePort(getInputName(entry, index), type,
                   entry.getArgAttr(index, kDefaultAttr) != nullptr));
  for (auto [index, type] : llvm::enumerate(findEntry(*copy).getResultTypes()))
    outputs.push_back(makePort(getOutputName(entry, index), type, false));
  return engine.openDevice();
}

/// Unlike a file, which may hold labels too, a call has no reason to bring an
/// array that nothing takes. A misspelt name must not leave a default in use.
FailureOr<Shapes> CachingSession::matchInputs(const Sample &sample) {
  Shapes shapes;
  SmallPtrSet<const rt::Tensor *, 8> taken;
  bool fits = true;
  for (const SessionPort &input : inputs) {
    const rt::Tensor *array = sample.find(input.name);
    shapes.push_back(array ? std::optional(array->dims) : std::nullopt);
    taken.insert(array);
    if (!array) {
      fits &=
          input.hasDefault || succeeded(reportMissing(job, sample, input.name));
    } else if (input.dims &&
               failed(verifyCompatibleShape(*input.dims, array->dims))) {
      markAsShapeError(job.error())
          << "the input '" << input.name << "' must be "
          << describeShape(*input.dims) << ", but is "
          << describeShape(array->dims);
      fits = false;
    }
  }
  for (const NamedTensor &array : sample.arrays) {
    if (taken.contains(&array.tensor))
      continue;
    auto names = llvm::map_to_vector(
        inputs, [](const SessionPort &input) { return input.name; });
    job.error() << "the model has no input '" << array.name << "'; "
                << (names.empty() ? "it takes none" : "its inputs are: ")
                << llvm::join(names, ", ");
    fits = false;
  }
  if (!fits)
    return failure();
  return shapes;
}

/// A decoder whose cache grows would compile on every step, for one run each.
bool CachingSession::isWorthCompiling(const Shapes &shapes) {
  if (++misses <= kMostMisses || options.interpret ||
      options.device == rt::DeviceKind::Cuda || skipped.remove(shapes) ||
      !timings.favorInterpreter())
    return true;
  skipped.push_front(shapes);
  if (skipped.size() > options.cacheSize)
    skipped.pop_back();
  return false;
}

LogicalResult CachingSession::prepare(const Sample &sample,
                                      Specialization &made, bool compiles) {
  made.checked = job.module->clone();
  made.function = findEntry(*made.checked);
  if (failed(fitToSample(job, made.function, &sample)) ||
      failed(runPass(*made.checked, createCheckShapesPass())))
    return failure();
  made.compiled = made.checked->clone();
  made.weights.adoptFrom([&] {
    func::FuncOp function = findEntry(*made.compiled);
    made.program =
        compiles ? engine.compile(function) : engine.skipCompiling(function);
  });
  made.notes = placement.notes;
  if (!compiles)
    made.notes.emplace_back("the model ran op by op on the host, since the "
                            "shapes of its inputs keep changing");
  return success(made.program.has_value());
}

FailureOr<Specialization *> CachingSession::specialize(const Sample &sample,
                                                       Shapes shapes) {
  passing.reset();
  auto found = std::ranges::find(cache, shapes, &Specialization::shapes);
  if (found != cache.end()) {
    misses = 0;
    cache.splice(cache.begin(), cache, found);
    return &cache.front();
  }
  if (!isWorthCompiling(shapes)) {
    auto made =
        std::make_unique<Specialization>(job.context, std::move(shapes));
    if (failed(prepare(sample, *made, /*compiles=*/false)))
      return failure();
    passing = std::move(made);
    return passing.get();
  }
  std::list<Specialization> made;
  if (failed(prepare(sample, made.emplace_back(job.context, std::move(shapes)),
                     /*compiles=*/true)))
    return failure();
  // The old plan goes before the new one takes the device's memory.
  if (cache.size() >= options.cacheSize)
    cache.pop_back();
  if (failed(made.front().program->load()))
    return failure();
  ++compilations;
  cache.splice(cache.begin(), made);
  return &cache.front();
}

FailureOr<std::vector<SessionArray>>
CachingSession::run(std::vector<SessionArray> arrays, const rt::DeviceIo &io) {
  detours.clear();
  PlacedRun placed(job, engine.getGpu(), std::move(arrays), io);
  if (failed(placed.checkDevice()))
    return failure();
  FailureOr<Shapes> shapes = matchInputs(placed.getShapes());
  if (failed(shapes))
    return failure();
  auto start = Timings::Clock::now();
  FailureOr<Specialization *> ready =
      specialize(placed.getShapes(), std::move(*shapes));
  if (failed(ready))
    return failure();
  FailureOr<std::vector<SessionArray>> results =
      placed.run(*(*ready)->program, (*ready)->function, detours);
  if (failed(results))
    return failure();
  if (passing)
    timings.addInterpreted(start);
  else if (misses)
    timings.addCompiled(start);
  return results;
}

SessionState CachingSession::getState() const {
  SessionState state{inputs,           outputs,
                     placement.device, placement.deviceName,
                     placement.notes,  compilations};
  if (cache.empty() && !passing)
    return state;
  const Specialization &last = passing ? *passing : cache.front();
  const Program &program = *last.program;
  state.device = program.getLastBackend().target().kind;
  state.deviceName = program.getLastBackend().description();
  state.notes = last.notes;
  llvm::append_range(state.notes, program.getNotes());
  llvm::append_range(state.notes, detours);
  return state;
}

SessionLog CachingSession::takeLog() {
  bool hasShapeError = job.diagnostics.hasShapeError();
  return {job.diagnostics.takeText(), hasShapeError};
}
