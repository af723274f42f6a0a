#include "Session/Stager.h"

#include "Execute/Frame.h"
#include "Session/PiecePlan.h"
#include "Session/Timings.h"
#include "amp/Dialect/Names.h"
#include "amp/Runtime/Threads.h"
#include "llvm/ADT/ScopeExit.h"

#include <chrono>
#include <list>
#include <map>
#include <set>

using namespace mlir;

namespace amp::exec {
namespace {

/// How many plans a piece keeps. The least recently used goes. A piece that
/// needs more than this many in a row would spend its time compiling.
constexpr size_t kPlansPerPiece = 4;

struct CachedPlan;

struct PieceCache {
  /// The most recently used first.
  std::list<CachedPlan> plans;
  /// The inputs that had no plan since some last had one, and the last's key.
  size_t misses = 0;
  std::string lastMiss;
  /// Plans compiled during run number `run`.
  size_t compilations = 0;
  int64_t run = 0;
  Timings timings;
};

struct BlockSchedule {
  std::vector<Stage> stages;
  /// One for each stage.
  std::vector<PieceCache> caches;
};
using Schedules = std::map<Block *, BlockSchedule>;

struct CachedPlan {
  std::string key;
  std::unique_ptr<PiecePlan> plan;
  /// Of the plan's function, where that has to be cut again.
  Schedules schedules;
  int64_t lastRun = 0;
};

/// What one run did, for its notes.
class Tally {
public:
  void addHostOp(Operation *op) {
    if (seen.insert(op).second)
      hostOps.insert(describe(op));
  }
  void addBookkeeping(const Stage &stage) {
    if (seen.insert(stage.ops.front()).second)
      bookkeeping += stage.ops.size();
  }
  void addInterpreted(const Stage &piece, const Twine &reason) {
    if (seen.insert(piece.ops.front()).second)
      remarks.insert((countOf(piece.ops.size(), "op") + " from " +
                      describe(piece.ops.front()) +
                      " ran op by op on the host, since " + reason)
                         .str());
  }
  std::vector<std::string> getNotes() const;

  size_t plans = 0, compilations = 0;
  SetVector<std::string, std::vector<std::string>, std::set<std::string>>
      remarks;

private:
  static std::string countOf(size_t count, StringRef noun) {
    return (Twine(count) + " " + noun + (count == 1 ? "" : "s")).str();
  }

  DenseSet<Operation *> seen;
  decltype(remarks) hostOps;
  size_t bookkeeping = 0;
};

std::vector<std::string> Tally::getNotes() const {
  constexpr size_t kMostNamed = 5;
  ArrayRef<std::string> all = hostOps.getArrayRef();
  std::vector<std::string> parts = all.take_front(kMostNamed);
  if (all.size() > kMostNamed)
    parts.push_back(countOf(all.size() - kMostNamed, "other node"));
  if (bookkeeping)
    parts.push_back(countOf(bookkeeping, "op") + " on sizes and counters");

  std::string note = "no plan ran";
  if (plans)
    note = llvm::formatv("the model ran as {0}, {1} newly compiled",
                         countOf(plans, "plan"), compilations);
  if (!parts.empty())
    note += "; the host ran " + llvm::join(parts, ", ");
  std::vector<std::string> notes = {note};
  llvm::append_range(notes, remarks);
  return notes;
}

class DeviceStager final : public Stager {
public:
  DeviceStager(MLIRContext &context, rt::Backend &backend,
               const CodegenOptions &options, int threads)
      : evaluator(context), backend(backend), options(options),
        threads(threads) {}

  std::unique_ptr<StagedFunction> stage(func::FuncOp function) override;

  Evaluator evaluator;
  rt::Backend &backend;
  CodegenOptions options;
  int threads;
};

/// What a function's runs leave behind.
struct History {
  int64_t runs = 0;
  std::chrono::duration<double, std::milli> compiling{};
  Tally last;
};

class StagedFrame final : public Frame {
public:
  StagedFrame(DeviceStager &stager, History &history, Schedules &schedules,
              bool cutsAgain)
      : Frame(stager.evaluator), stager(stager), history(history),
        tally(history.last), schedules(schedules), cutsAgain(cutsAgain) {}

  Data run(Block &block, ArrayRef<Datum> arguments) override;

private:
  Datum read(Value value) const;
  Data read(ValueRange some) const {
    return llvm::map_to_vector<1>(some, [&](Value one) { return read(one); });
  }
  void interpret(const Stage &stage);
  bool isWorthCompiling(const Stage &piece, PieceCache &cache,
                        const std::string &key) const;
  CachedPlan *findPlan(const Stage &piece, PieceCache &cache,
                       ArrayRef<Array> inputs);
  Data cutAgain(const Stage &piece, CachedPlan &cached,
                ArrayRef<Datum> arguments);
  std::optional<Data> runPiece(const Stage &piece, PieceCache &cache);

  DeviceStager &stager;
  History &history;
  Tally &tally;
  Schedules &schedules;
  bool cutsAgain;
};

Datum StagedFrame::read(Value value) const {
  if (auto constant = value.getDefiningOp<ConstantOp>())
    return Array(constant.getValue());
  return values.lookup(value);
}

void StagedFrame::interpret(const Stage &stage) {
  DenseMap<Operation *, size_t> lastReads;
  if (stage.kind == Stage::Kind::Piece)
    for (auto [index, op] : llvm::enumerate(stage.ops))
      for (Value operand : op->getOperands())
        lastReads[operand.getDefiningOp()] = index;
  DenseSet<Operation *> inner;
  for (auto [index, op] : llvm::enumerate(stage.ops)) {
    current = op;
    Data results = runOp(*op, read(op->getOperands()));
    results.resize(op->getNumResults());
    for (auto [result, datum] : llvm::zip(op->getResults(), results))
      values[result] = std::move(datum);
    if (stage.kind != Stage::Kind::Piece)
      continue;
    // What stays within a piece is freed after its last use.
    if (llvm::none_of(op->getResults(), [&](Value result) {
          return llvm::is_contained(stage.outputs, result);
        }))
      inner.insert(op);
    for (Value operand : op->getOperands())
      if (Operation *source = operand.getDefiningOp();
          inner.contains(source) && lastReads.lookup(source) == index)
        values.erase(operand);
  }
}

/// Compiling usually costs far more than one run. It stops for a loop that
/// brings new shapes on every trip. It stops for a piece that gets them on
/// every run, until the same shapes come twice running, unless the piece is
/// heavy.
bool StagedFrame::isWorthCompiling(const Stage &piece, PieceCache &cache,
                                   const std::string &key) const {
  if (std::exchange(cache.run, history.runs) != history.runs)
    cache.compilations = 0;
  bool repeats = std::exchange(cache.lastMiss, key) == key;
  bool churns = ++cache.misses > kPlansPerPiece;
  // A loop would need that plan again in its next run.
  if (cache.plans.size() >= kPlansPerPiece &&
      cache.plans.back().lastRun == history.runs)
    return false;
  bool isHeavy = piece.contracts && !cache.timings.favorInterpreter();
  return cache.compilations < kPlansPerPiece &&
         (!churns || repeats || (isHeavy && !cache.compilations));
}

/// Null if none is worth compiling.
CachedPlan *StagedFrame::findPlan(const Stage &piece, PieceCache &cache,
                                  ArrayRef<Array> inputs) {
  std::string key = PiecePlan::getKey(piece, inputs);
  auto found = std::ranges::find(cache.plans, key, &CachedPlan::key);
  if (found != cache.plans.end()) {
    cache.misses = 0;
    cache.plans.splice(cache.plans.begin(), cache.plans, found);
    return &cache.plans.front();
  }
  if (!isWorthCompiling(piece, cache, key))
    return nullptr;
  ++cache.compilations;
  // The old plan goes before the new one takes the device's memory.
  if (cache.plans.size() >= kPlansPerPiece)
    cache.plans.pop_back();
  auto start = std::chrono::steady_clock::now();
  auto threadStart = Timings::Clock::now();
  auto plan = std::make_unique<PiecePlan>(piece, inputs, evaluator);
  if (!plan->getObstacle()) {
    plan->compile(stager.backend, stager.options);
    ++tally.compilations;
  }
  cache.timings.addCompiled(threadStart);
  history.compiling += std::chrono::steady_clock::now() - start;
  return &cache.plans.emplace_front(std::move(key), std::move(plan));
}

/// An expansion can bring in what no plan holds, as a long LSTM does a scan.
Data StagedFrame::cutAgain(const Stage &piece, CachedPlan &cached,
                           ArrayRef<Datum> arguments) {
  StagedFrame frame(stager, history, cached.schedules, /*cutsAgain=*/false);
  // A failure is the fault of the node that the culprit was made from.
  auto blame = llvm::make_scope_exit([&] {
    for (Operation *op : piece.ops)
      if (frame.current && op->getLoc() == frame.current->getLoc())
        current = op;
  });
  Data results = frame.run(cached.plan->getFunction().front(), arguments);
  // A view of the function's constants would not outlive it.
  for (Datum &result : results)
    result = Array(toTensor(result.getTensor()));
  return results;
}

/// Nothing if the host has to run it, which also names any node at fault.
std::optional<Data> StagedFrame::runPiece(const Stage &piece,
                                          PieceCache &cache) {
  current = piece.ops.front();
  SmallVector<Array> inputs;
  for (const Datum &input : read(piece.inputs))
    inputs.push_back(input.getTensor());
  CachedPlan *cached = findPlan(piece, cache, inputs);
  if (!cached) {
    tally.addInterpreted(piece, "the shapes there keep changing");
    return std::nullopt;
  }
  PiecePlan &plan = *cached->plan;
  if (const std::optional<std::string> &obstacle = plan.getObstacle()) {
    if (plan.getFunction() && cutsAgain)
      return cutAgain(piece, *cached, plan.getArguments(inputs));
    tally.addInterpreted(piece, "no plan could be made: " + *obstacle);
    return std::nullopt;
  }
  std::optional<Data> results = plan.run(plan.getArguments(inputs));
  if (!results) {
    tally.addInterpreted(piece, "an index is out of range");
    return std::nullopt;
  }
  if (std::exchange(cached->lastRun, history.runs) != history.runs)
    ++tally.plans;
  tally.remarks.insert_range(plan.getNotes());
  return results;
}

Data StagedFrame::run(Block &block, ArrayRef<Datum> arguments) {
  auto [entry, isNew] = schedules.try_emplace(&block);
  auto &[stages, caches] = entry->second;
  if (isNew) {
    stages = schedule(block);
    caches.resize(stages.size());
  }
  for (auto [argument, datum] : llvm::zip(block.getArguments(), arguments))
    values[argument] = datum;
  Operation *outer = current;
  for (auto [stage, cache] : llvm::zip(stages, caches)) {
    std::optional<Data> results;
    if (stage.kind == Stage::Kind::Host)
      tally.addHostOp(stage.ops.front());
    else if (stage.kind == Stage::Kind::Bookkeeping)
      tally.addBookkeeping(stage);
    else
      results = stage.outputs.empty() ? Data() : runPiece(stage, cache);
    if (results) {
      for (auto [output, datum] : llvm::zip(stage.outputs, *results))
        values[output] = std::move(datum);
    } else {
      auto start = Timings::Clock::now();
      interpret(stage);
      cache.timings.addInterpreted(start);
    }
    for (Value value : stage.expiring)
      values.erase(value);
  }
  current = outer;
  return read(block.back().getOperands());
}

class CutFunction final : public StagedFunction {
public:
  CutFunction(DeviceStager &stager, func::FuncOp function)
      : stager(stager), function(function) {}

  FailureOr<std::vector<TensorRef>> run(ArrayRef<TensorRef> inputs) override {
    ++history.runs;
    history.last = {};
    StagedFrame frame(stager, history, schedules, /*cutsAgain=*/true);
    return runFunction(frame, function, inputs, stager.threads);
  }

  std::vector<std::string> getNotes() const override {
    return history.runs ? history.last.getNotes() : std::vector<std::string>();
  }
  bool ranOnHostAlone() const override {
    return history.runs && !history.last.plans;
  }
  double getCompileMilliseconds() const override {
    return history.compiling.count();
  }

private:
  DeviceStager &stager;
  func::FuncOp function;
  Schedules schedules;
  History history;
};

std::unique_ptr<StagedFunction> DeviceStager::stage(func::FuncOp function) {
  return std::make_unique<CutFunction>(*this, function);
}

} // namespace
} // namespace amp::exec

std::unique_ptr<amp::Stager> amp::Stager::create(MLIRContext &context,
                                                 rt::Backend &backend,
                                                 const CodegenOptions &options,
                                                 int threads) {
  return std::make_unique<exec::DeviceStager>(
      context, backend, options,
      threads ? threads : rt::cpu::currentTeamSize());
}
