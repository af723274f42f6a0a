#include "Measure/Widening.h"

#include "amp/Analysis/Costs.h"
#include "amp/Dialect/Ops.h"
#include "llvm/ADT/ScopeExit.h"

#include <queue>

using namespace mlir;
using namespace amp;
using namespace amp::measure;

/// The part of the cost that is memory traffic, where there is arithmetic too.
static constexpr double kTrafficShare = 1.0 / 3;

static ShapeAnalysis inferShapes(func::FuncOp function,
                                 ArrayRef<TensorRef> inputs) {
  for (auto [argument, input] : llvm::zip(function.getArguments(), inputs))
    if (input)
      argument.setType(cast<TensorType>(argument.getType()).clone(input->dims));
  auto restore = llvm::make_scope_exit([&] {
    for (auto [argument, type] :
         llvm::zip(function.getArguments(), function.getArgumentTypes()))
      argument.setType(type);
  });
  return ShapeAnalysis(function);
}

/// Each op's share of the FLOPs and of the bytes that `ops` move.
static DenseMap<Operation *, double> findCosts(const ShapeAnalysis &shapes,
                                               ArrayRef<Operation *> ops) {
  auto countTraffic = [&](Operation *op) {
    double bytes = 1;
    for (Value operand : op->getOperands())
      bytes += countBytes(operand, shapes);
    double written = 0;
    for (Value result : op->getResults())
      written += countBytes(result, shapes);
    // A lookup reads only the rows that it gives.
    return written + (isa<GatherOp>(op) ? written + 1 : bytes);
  };
  double flops = 0, bytes = 0;
  for (Operation *op : ops) {
    flops += countFlops(op, shapes);
    bytes += countTraffic(op);
  }
  DenseMap<Operation *, double> costs;
  for (Operation *op : ops)
    costs[op] = flops ? std::lerp(countFlops(op, shapes) / flops,
                                  countTraffic(op) / bytes, kTrafficShare)
                      : countTraffic(op) / bytes;
  return costs;
}

Widening::Widening(const Workbench &bench, const Variant &model,
                   ArrayRef<TensorRef> inputs, std::vector<Rounding> measured)
    : roundings(std::move(measured)) {
  func::FuncOp function = bench.getReference().function;
  SmallVector<Operation *> ops;
  function.walk([&](Operation *op) {
    if (model.getLowType(op) && !model.isPinned(op))
      ops.push_back(op);
  });
  costs = findCosts(inferShapes(function, inputs), ops);
  for (auto [index, rounding] : llvm::enumerate(roundings))
    for (Operation *op : rounding.ops)
      roundingsOf[op].push_back(index);

  // Greedy by error removed for each unit of cost. A step changes the worth of
  // its neighbours, which are queued again.
  std::vector<double> worth(roundings.size());
  std::priority_queue<std::pair<double, unsigned>> queue;
  auto rate = [&](unsigned index) {
    Step step = findMissing(roundings[index]);
    worth[index] = step.ops.empty() ? -1 : findBenefit(step) / step.cost;
    if (worth[index] >= 0)
      queue.emplace(worth[index], index);
  };
  llvm::for_each(llvm::seq<unsigned>(roundings.size()), rate);
  while (!queue.empty()) {
    auto [queued, index] = queue.top();
    queue.pop();
    if (queued != worth[index])
      continue;
    take(findMissing(roundings[index]));
    llvm::SetVector<unsigned> touched;
    for (Operation *op : steps.back().ops)
      touched.insert_range(roundingsOf[op]);
    for (unsigned next : llvm::to_vector(touched))
      for (Operation *op : findMissing(roundings[next]).ops)
        touched.insert_range(roundingsOf[op]);
    llvm::for_each(touched, rate);
  }
  for (Operation *op : ops)
    if (!stepOf.contains(op))
      take({{op}, costs[op]});
}

Step Widening::findMissing(const Rounding &rounding) const {
  Step step;
  for (Operation *op : rounding.ops)
    if (!stepOf.contains(op)) {
      step.ops.push_back(op);
      step.cost += costs.at(op);
    }
  return step;
}

double Widening::findBenefit(const Step &step) const {
  SmallPtrSet<Operation *, 8> members(llvm::from_range, step.ops);
  llvm::SmallDenseSet<unsigned> seen;
  double benefit = 0;
  for (Operation *op : step.ops)
    for (unsigned index : roundingsOf.at(op))
      if (seen.insert(index).second &&
          llvm::all_of(roundings[index].ops, [&](Operation *other) {
            return stepOf.contains(other) || members.contains(other);
          }))
        benefit += roundings[index].weight;
  return benefit;
}

void Widening::take(Step step) {
  for (Operation *op : step.ops)
    stepOf[op] = steps.size();
  steps.push_back(std::move(step));
}

Steps Widening::getFirst(size_t count) const {
  Steps taken(steps.size());
  return taken.set(0, count);
}

double Widening::getCost(const Steps &taken) const {
  double cost = 0;
  for (unsigned step : taken.set_bits())
    cost += steps[step].cost;
  return cost;
}

bool Widening::isRemoved(const Rounding &rounding, const Steps &taken) const {
  return llvm::all_of(rounding.ops,
                      [&](Operation *op) { return taken[stepOf.at(op)]; });
}

double Widening::predict(const Steps &taken) const {
  double weight = 0;
  for (const Rounding &rounding : roundings)
    weight += isRemoved(rounding, taken) ? 0 : rounding.weight;
  return weight;
}

double Widening::predictLoss(const Steps &taken, unsigned step) const {
  llvm::SmallDenseSet<unsigned> seen;
  double weight = 0;
  for (Operation *op : steps[step].ops)
    for (unsigned index : roundingsOf.lookup(op))
      if (seen.insert(index).second && isRemoved(roundings[index], taken))
        weight += roundings[index].weight;
  return weight;
}
