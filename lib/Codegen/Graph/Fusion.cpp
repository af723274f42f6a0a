// Walks from the outputs to the inputs. By the time that it reaches a value, it
// knows every place that would have to compute it, and so what fusing costs.
#include "Graph/Fusion.h"

using namespace mlir;

namespace amp::codegen {
namespace {

/// Bounds a kernel's code and its arguments, and the emitter's recursion.
constexpr int64_t kMaxGroupCost = 320;
/// How many places may recompute a value. A row kernel's passes need three.
constexpr size_t kMaxSites = 3, kMaxSitesIfFree = 8;

/// How a value's index relates to its kernel's loops.
enum class Position : uint8_t {
  /// It is the root's index, after broadcasting.
  Root,
  /// It is the index of a pass over the row, after broadcasting.
  Row,
  Elsewhere,
};

/// How often each element would be computed.
enum class Reuse : uint8_t { Once, Broadcast, Window };

/// A place in a group that asks for a value. Uses with one `index` ask for the
/// same element, which is emitted once.
struct Site {
  Value root;
  int64_t index = 0;
  Position position = Position::Root;
  Reuse reuse = Reuse::Once;
  /// Copies of the code, where a window is unrolled.
  int64_t copies = 1;
};

bool isTranscendental(Operation *op) {
  return isa<ExpOp, LogOp, SinOp, CosOp, TanhOp, ErfOp, SigmoidOp, SoftplusOp,
             EluOp, GeluOp, ModOp>(op) ||
         (isa<PowOp>(op) && getCount(getShape(op->getOperand(1))) != 1);
}

/// Whether computing the op again costs no more than loading its result.
bool isFree(Operation *op) {
  if (auto cast = dyn_cast<CastOp>(op))
    return getElementType(cast.getInput()).getIntOrFloatBitWidth() <
           getElementType(cast.getResult()).getIntOrFloatBitWidth();
  return getKind(op) == OpKind::View || getKind(op) == OpKind::Generator;
}

int64_t getCost(Operation *op) {
  constexpr int64_t kTranscendentalCost = 12;
  if (isWideConcat(op))
    return 1;
  int64_t loads = std::ssize(getDataOperands(op));
  if (getKind(op) == OpKind::Window)
    return 3 * loads * countTapCopies(op);
  if (getKind(op) == OpKind::Row || isTranscendental(op))
    return loads + kTranscendentalCost;
  return loads + 1;
}

/// A row kernel computes the statistics of one row at a time, so an op can join
/// it only if every site asks for an element of that row.
bool canShareRows(Operation *op, const Group &group, ArrayRef<Site> sites) {
  RowSpace space = getRowSpace(op);
  if (group.rows && *group.rows != space)
    return false;
  Shape result = getShape(op->getResult(0)), root = getShape(group.root);
  bool keepsRank = result.size() == space.shape.size();

  // A few long rows leave most threads idle, so the elementwise work that
  // follows their reduction is better off in a kernel of its own.
  constexpr int64_t kFewRows = 32, kLongRow = 16384;
  if (!isNormalisation(op) && root == space.shape &&
      space.getRowCount() < kFewRows && space.getLength() > kLongRow)
    return false;

  return llvm::all_of(sites, [&](const Site &site) {
    if (site.position == Position::Root)
      return root == result || (keepsRank && root == space.shape);
    return site.position == Position::Row && keepsRank;
  });
}

class Fuser {
public:
  Partition run(Block &block, rt::Target target, bool exact) {
    partition.calls = findLibraryCalls(block, target, exact);
    demanded.insert_range(block.getTerminator()->getOperands());
    for (Operation &op : llvm::reverse(block))
      if (getKind(&op) != OpKind::Constant)
        for (Value result : op.getResults())
          visit(result);
    for (Group &group : llvm::make_second_range(partition.groups))
      std::reverse(group.ops.begin(), group.ops.end());
    return std::move(partition);
  }

private:
  void visit(Value value) {
    SmallVector<Site> sites = sitesOf.lookup(value);
    if (sites.empty() && !demanded.contains(value)) {
      partition.calls.erase(value);
      return;
    }
    if (auto call = partition.calls.find(value);
        call != partition.calls.end()) {
      demanded.insert_range(call->second.getOperands());
      return;
    }

    Operation *op = value.getDefiningOp();
    if (demanded.contains(value) || isEmpty(value) || !canFuse(op, sites)) {
      partition.groups[value].root = value;
      sites = {Site{value, nextIndex++}};
      if (isEmpty(value))
        return;
      // The reshape is then a view, and leaves the group before it undisturbed.
      if (isReshape(op))
        demanded.insert(op->getOperand(0));
    }
    for (const Site &site : sites) {
      Group &group = partition.groups[site.root];
      if (group.ops.empty() || group.ops.back() != op)
        group.ops.push_back(op);
      group.cost += getCost(op) * site.copies;
      if (getKind(op) == OpKind::Row)
        group.rows = getRowSpace(op);
      askOperands(value, site);
    }
    if (getKind(op) == OpKind::Row)
      askForRows(op, sites.front().root);
  }

  bool canFuse(Operation *op, ArrayRef<Site> sites) {
    if (isWideConcat(op))
      return false;
    bool oneGroup = true;
    Reuse reuse = Reuse::Once;
    llvm::SmallDenseMap<Value, int64_t> added;
    for (const Site &site : sites) {
      oneGroup &= site.root == sites.front().root;
      reuse = std::max(reuse, site.reuse);
      added[site.root] += getCost(op) * site.copies;
      if (partition.groups[site.root].cost + added[site.root] > kMaxGroupCost)
        return false;
    }
    if (isFree(op))
      return sites.size() <= kMaxSitesIfFree;
    if (!oneGroup || sites.size() > kMaxSites)
      return false;
    if (getKind(op) == OpKind::Row)
      return canShareRows(op, partition.groups[sites.front().root], sites);
    if (getKind(op) == OpKind::Window)
      return reuse == Reuse::Once && sites.size() == 1;
    return reuse <= (isTranscendental(op) ? Reuse::Once : Reuse::Broadcast);
  }

  /// Passes a request for `value` on to the operands that computing it reads.
  void askOperands(Value value, const Site &site) {
    Operation *op = value.getDefiningOp();
    OpKind kind = getKind(op);
    if (kind == OpKind::Row && !isNormalisation(op))
      return;
    SmallVector<Value> operands = getDataOperands(op);
    for (auto [number, operand] : llvm::enumerate(operands)) {
      Site next = site;
      bool sameIndex =
          op->hasTrait<Pointwise>() ||
          (number == 0 && (kind == OpKind::Pointwise || kind == OpKind::Row));
      if (!sameIndex) {
        next.index = nextIndex++;
        next.position = Position::Elsewhere;
      }
      if (kind == OpKind::Window) {
        next.reuse = Reuse::Window;
        next.copies *= countTapCopies(op);
      } else if (getCount(getShape(operand)) < getCount(getShape(value)) &&
                 !isa<ConcatOp, PadOp>(op)) {
        next.reuse = std::max(next.reuse, Reuse::Broadcast);
      }
      ask(operand, next);
    }
  }

  /// Statistics are computed once a row, however many sites use them.
  void askForRows(Operation *op, Value root) {
    bool twoPasses = isa<SoftmaxOp, LogSoftmaxOp, LayerNormOp, InstanceNormOp,
                         ReduceLogSumExpOp>(op);
    for (int pass = twoPasses ? 2 : 1; pass > 0; --pass)
      ask(op->getOperand(0), {root, nextIndex++, Position::Row});
  }

  void ask(Value value, const Site &site) {
    Operation *source = value.getDefiningOp();
    if (!source || getKind(source) == OpKind::Constant)
      return;
    SmallVector<Site> &sites = sitesOf[value];
    for (Site &known : sites) {
      if (known.index == site.index) {
        known.reuse = std::max(known.reuse, site.reuse);
        return;
      }
    }
    sites.push_back(site);
  }

  Partition partition;
  /// Values that must be in memory.
  DenseSet<Value> demanded;
  DenseMap<Value, SmallVector<Site>> sitesOf;
  int64_t nextIndex = 0;
};

} // namespace

Partition fuse(Block &block, rt::Target target, bool exact) {
  return Fuser().run(block, target, exact);
}

} // namespace amp::codegen
