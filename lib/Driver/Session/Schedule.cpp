#include "Session/Schedule.h"

#include "Execute/Evaluator.h"
#include "amp/Dialect/Constants.h"
#include "amp/Passes/Expand.h"

using namespace mlir;

namespace amp::exec {
namespace {

/// What an op's elements come from. All but Data can be worked out while a
/// piece is compiled.
enum class Origin : uint8_t {
  Constants,
  /// Constants and shapes.
  Sizes,
  /// Those, and small tensors that an earlier stage has given.
  SizesAndData,
  Data
};

/// Round N is a piece, and then the host's ops that wait for it.
struct Place {
  int round = 0;
  bool onHost = false;
  Origin origin = Origin::Data;
  /// The first round whose piece can take the op's results as constants.
  int foldable = 0;
};

bool isStoredConstant(Operation *op) {
  return isa_and_present<ConstantOp, NoneOp>(op);
}

bool isSmall(Type type) {
  constexpr int64_t kMostElements = 64;
  auto tensor = dyn_cast<TensorType>(type);
  return isa<NoneType>(type) || (tensor && tensor.hasStaticShape() &&
                                 tensor.getNumElements() <= kMostElements);
}

bool holdsFewIntegers(Type type) {
  return isSmall(type) &&
         (isa<NoneType>(type) || getElementType(type).isInteger());
}

bool contracts(Operation *op) {
  if (auto foreign = dyn_cast<ForeignOp>(op))
    return expandsToContraction(foreign);
  return isa<MatmulOp, GemmOp, ConvOp>(op);
}

bool fitsInPlan(Operation *op) {
  auto isPlain = [](Type type) {
    return isa<NoneType>(type) ||
           (isa<TensorType>(type) && isPlainElement(getElementType(type)));
  };
  auto foreign = dyn_cast<ForeignOp>(op);
  return !op->getNumRegions() && (!foreign || hasExpansion(foreign)) &&
         llvm::all_of(op->getOperandTypes(), isPlain) &&
         llvm::all_of(op->getResultTypes(), isPlain);
}

class Scheduler {
public:
  explicit Scheduler(Block &block) : block(block) {}
  std::vector<Stage> run();

private:
  /// Null unless an op of this block computes the value.
  const Place *find(Value value) const {
    auto found = places.find(value.getDefiningOp());
    return found == places.end() ? nullptr : &found->second;
  }
  Origin getOrigin(Value value) const {
    if (isStoredConstant(value.getDefiningOp()))
      return Origin::Constants;
    const Place *place = find(value);
    return place ? place->origin : Origin::Data;
  }

  Origin findOrigin(Operation *op) const;
  bool slicesByTrip(Operation *op) const;
  Place place(Operation *op) const;
  void sinkConstants();
  bool isBookkeeping(Operation *op) const;
  void connect(Stage &piece) const;
  void findLastUses(MutableArrayRef<Stage> stages) const;

  Block &block;
  DenseMap<Operation *, Place> places;
};

Origin Scheduler::findOrigin(Operation *op) const {
  if (isa<ShapeOp, SizeOp>(op))
    return Origin::Sizes;
  if (isa<ForeignOp>(op) || contracts(op))
    return Origin::Data;
  Origin origin = Origin::Constants;
  bool readsSizes = false, readsLittle = true;
  for (auto [index, operand] : llvm::enumerate(op->getOperands())) {
    Origin each = getOrigin(operand);
    origin = std::max(origin, each);
    if (each == Origin::Data)
      readsLittle &= isSmall(operand.getType());
    else if (each != Origin::Constants && !isParameter(op, index))
      readsSizes = true;
  }
  if (origin < Origin::SizesAndData)
    return origin;
  // A target such as [Shape(x)[0], n] then needs no cut after x.
  return readsSizes && readsLittle &&
                 llvm::all_of(op->getResultTypes(), holdsFewIntegers)
             ? Origin::SizesAndData
             : Origin::Data;
}

/// Bounds that move would make a new plan on each trip. On the host the slice
/// is a view, and the piece after it sees one shape.
bool Scheduler::slicesByTrip(Operation *op) const {
  return isa<SliceOp>(op) &&
         (op->getParentOfType<LoopOp>() || op->getParentOfType<ScanOp>()) &&
         llvm::any_of(op->getOperands().drop_front(), [&](Value bound) {
           return getOrigin(bound) >= Origin::SizesAndData;
         });
}

Place Scheduler::place(Operation *op) const {
  Place result;
  result.onHost = !fitsInPlan(op) || slicesByTrip(op);
  op->walk([&](Operation *inner) {
    for (auto [index, operand] : llvm::enumerate(inner->getOperands())) {
      const Place *source = find(operand);
      if (!source)
        continue;
      int round = source->round;
      if (!result.onHost)
        round = isParameter(op, index) ? source->foldable
                                       : round + (source->onHost ? 1 : 0);
      result.round = std::max(result.round, round);
    }
  });
  if (!result.onHost)
    result.origin = findOrigin(op);
  result.foldable = result.round + (result.origin == Origin::Data ? 1 : 0);
  if (result.origin == Origin::SizesAndData)
    for (Value operand : op->getOperands())
      if (const Place *source = find(operand))
        result.foldable = std::max(result.foldable, source->foldable);
  return result;
}

/// A rearranged weight stays in the piece that first reads it, and so does not
/// pass through the host on every run.
void Scheduler::sinkConstants() {
  for (Operation &op : llvm::reverse(block)) {
    auto found = places.find(&op);
    if (found == places.end() || found->second.origin != Origin::Constants)
      continue;
    std::optional<int> first;
    for (Operation *user : op.getUsers())
      if (auto reader = places.find(block.findAncestorOpInBlock(*user));
          reader != places.end())
        first = std::min(first.value_or(INT_MAX), reader->second.round);
    found->second.round = first.value_or(0);
  }
}

bool Scheduler::isBookkeeping(Operation *op) const {
  return isa<IdentityOp, ShapeOp, SizeOp>(op) ||
         (llvm::all_of(op->getOperandTypes(), holdsFewIntegers) &&
          llvm::all_of(op->getResultTypes(), holdsFewIntegers));
}

void Scheduler::connect(Stage &piece) const {
  DenseSet<Operation *> members(llvm::from_range, piece.ops);
  SetVector<Value> inputs;
  for (Operation *op : piece.ops) {
    piece.contracts |= contracts(op);
    for (Value operand : op->getOperands())
      if (Operation *source = operand.getDefiningOp();
          !isa<NoneType>(operand.getType()) && !isStoredConstant(source) &&
          !members.contains(source))
        inputs.insert(operand);
    for (Value result : op->getResults())
      if (!isa<NoneType>(result.getType()) &&
          llvm::any_of(result.getUsers(), [&](Operation *user) {
            return !members.contains(user);
          }))
        piece.outputs.push_back(result);
  }

  DenseSet<Value> folded;
  for (Operation *op : llvm::reverse(piece.ops)) {
    bool folds = !isa<ShapeOp, SizeOp>(op) &&
                 llvm::any_of(op->getResults(), [&](Value result) {
                   return folded.contains(result);
                 });
    for (auto [index, operand] : llvm::enumerate(op->getOperands()))
      if (folds || isParameter(op, index))
        folded.insert(operand);
  }
  for (Value input : inputs)
    if (folded.contains(input))
      piece.fixed.insert(input);
  piece.inputs.assign(inputs.begin(), inputs.end());
}

void Scheduler::findLastUses(MutableArrayRef<Stage> stages) const {
  DenseSet<Value> seen(llvm::from_range, block.back().getOperands());
  for (Stage &stage : llvm::reverse(stages)) {
    auto note = [&](ValueRange used) {
      for (Value value : used)
        if (value.getParentBlock() == &block && seen.insert(value).second)
          stage.expiring.push_back(value);
    };
    for (Operation *op : stage.ops) {
      note(op->getResults());
      op->walk([&](Operation *inner) { note(inner->getOperands()); });
    }
  }
}

std::vector<Stage> Scheduler::run() {
  int rounds = 0;
  for (Operation &op : block.without_terminator()) {
    if (isStoredConstant(&op))
      continue;
    Place found = place(&op);
    places[&op] = found;
    rounds = std::max(rounds, found.round + 1);
  }
  sinkConstants();

  std::vector<SmallVector<Operation *, 1>> pieces(rounds), hosted(rounds);
  for (Operation &op : block)
    if (auto found = places.find(&op); found != places.end())
      (found->second.onHost ? hosted : pieces)[found->second.round].push_back(
          &op);
  std::vector<Stage> stages;
  for (auto [piece, others] : llvm::zip(pieces, hosted)) {
    if (!llvm::all_of(piece, [&](Operation *op) { return isBookkeeping(op); }))
      connect(stages.emplace_back(Stage::Kind::Piece, std::move(piece)));
    else if (!piece.empty())
      stages.push_back({Stage::Kind::Bookkeeping, std::move(piece)});
    for (Operation *op : others)
      stages.push_back({Stage::Kind::Host, {op}});
  }
  findLastUses(stages);
  return stages;
}

} // namespace

std::vector<Stage> schedule(Block &block) { return Scheduler(block).run(); }

} // namespace amp::exec
