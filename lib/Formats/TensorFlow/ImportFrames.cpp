// Imports the conditionals and loops that Switch and Merge spell, as regions.

#include "Importer.h"

using namespace mlir;

namespace amp::tf {

LogicalResult Importer::importSteps(Instance &instance, const Steps &steps) {
  // The nodes that start a loop's state are imported with it.
  DenseSet<unsigned> enters;
  for (const Step &step : steps)
    if (step.construct)
      for (const Construct::State &state : step.construct->states)
        enters.insert(state.enter);
  for (const Step &step : steps) {
    if (!step.construct && enters.contains(step.node))
      continue;
    if (failed(!step.construct
                   ? importNode({instance, step.node}, /*isFlat=*/false)
               : step.construct->states.empty()
                   ? importConditional(instance, step)
                   : importLoop(instance, step)))
      return failure();
  }
  return success();
}

static Value getPredicate(const Instance &instance,
                          const Construct &construct) {
  return instance.entries[construct.predicate.entry]
      .values[construct.predicate.index];
}

LogicalResult Importer::importConditional(Instance &instance,
                                          const Step &step) {
  const Construct &construct = *step.construct;
  auto importArm = [&](unsigned side) -> FailureOr<SmallVector<Use *>> {
    if (failed(importSteps(instance, construct.arms[side])))
      return failure();
    SmallVector<Use *> yielded;
    for (auto [merge, trueInput] : construct.joins) {
      NodeRef at{instance, merge};
      unsigned input = side ? trueInput : 1 - trueInput;
      if (failed(readInput(at, input)))
        return failure();
      yielded.push_back(&at.use(input));
    }
    return yielded;
  };
  FailureOr<Operation *> op = buildIf(
      {instance,
       construct.joins.empty() ? step.node : construct.joins.front().merge},
      getPredicate(instance, construct), [&] { return importArm(1); },
      [&] { return importArm(0); });
  if (failed(op))
    return failure();
  for (auto [join, result] : llvm::zip(construct.joins, (*op)->getResults())) {
    instance.entries[join.merge].exists = true;
    instance.entries[join.merge].values = {result};
  }
  return success();
}

/// All the nodes that carry a state stand for the loop's one value.
LogicalResult Importer::importLoop(Instance &instance, const Step &step) {
  const Construct &loop = *step.construct;
  auto define = [&](const Construct::State &state, Value value) {
    for (unsigned node : {state.enter, state.merge, state.next}) {
      instance.entries[node].exists = true;
      instance.entries[node].values = {value};
    }
  };
  SmallVector<const Construct::State *> varying;
  SmallVector<Use *> initial;
  SmallVector<Site, 0> sites;
  for (const Construct::State &state : loop.states) {
    NodeRef enter{instance, state.enter};
    if (failed(readInputs(enter)))
      return failure();
    if (const Site &site = enter.entry().sites->outputs[0];
        site.type != DT_RESOURCE) {
      varying.push_back(&state);
      initial.push_back(&enter.use(0));
      sites.push_back(site);
    } else {
      define(state, enter.input(0));
    }
  }
  FailureOr<Operation *> op = buildLoop(
      {instance, loop.predicate.entry}, initial, sites,
      [&](ValueRange values) -> FailureOr<Value> {
        for (auto [state, value] : llvm::zip(varying, values))
          define(*state, value);
        return failed(importSteps(instance, loop.arms[0]))
                   ? FailureOr<Value>()
                   : getPredicate(instance, loop);
      },
      [&]() -> FailureOr<SmallVector<Use *>> {
        if (failed(importSteps(instance, loop.arms[1])))
          return failure();
        SmallVector<Use *> yielded;
        for (const Construct::State *state : varying) {
          NodeRef next{instance, state->next};
          if (failed(readInputs(next)))
            return failure();
          yielded.push_back(&next.use(0));
        }
        return yielded;
      });
  if (failed(op))
    return failure();
  for (const Construct::State &state : loop.states) {
    auto *found = llvm::find(varying, &state);
    for (unsigned exit : state.exits)
      instance.entries[exit] = {
          .values = {found == varying.end()
                         ? instance.entries[state.merge].values[0]
                         : (*op)->getResult(found - varying.begin())},
          .exists = true};
  }
  return success();
}

} // namespace amp::tf
