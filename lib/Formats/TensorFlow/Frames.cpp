#include "Frames.h"

#include "llvm/ADT/EquivalenceClasses.h"
#include "llvm/ADT/MapVector.h"

#include <set>

using namespace mlir;

namespace amp::tf {

/// Deeper constructs are left flat, which bounds the recursion.
static constexpr unsigned kMostDepth = 64;

bool startsIteration(const Body &body, unsigned node) {
  const Body::Entry &entry = body.entries[node];
  return entry.is({"Merge"}) && llvm::any_of(entry.inputs, [&](Port input) {
           return body.entries[input.entry].is({"NextIteration"});
         });
}

namespace {
/// When a node runs: in a loop's frame, or on one side of a predicate, within
/// the parent. Number 0 is always.
struct Context {
  unsigned parent = 0, depth = 0;
  StringRef frame;
  Port predicate;
  unsigned side = 0;
};

class Nester {
public:
  explicit Nester(const Body &body)
      : body(body), contextOf(body.entries.size()),
        originals(body.entries.size()) {}

  bool place(unsigned node, bool isFed);
  unsigned getContext(Port port);
  std::optional<Steps> nest(ArrayRef<unsigned> nodes, unsigned outer);

private:
  const Body::Entry &at(unsigned node) const { return body.entries[node]; }
  unsigned intern(Context context);
  Port skipIdentities(Port port) const;
  unsigned getAncestor(unsigned context, unsigned depth) const;
  SmallVector<unsigned> getSources(unsigned node) const;
  bool closes(unsigned node) const {
    return at(node).is({"Exit"}) ||
           (at(node).is({"Merge"}) && !startsIteration(body, node));
  }
  /// The context just inside `outer` that a node is in, or closes.
  unsigned getInner(unsigned node, unsigned outer);
  std::unique_ptr<Construct> makeConditional(ArrayRef<unsigned> nodes,
                                             unsigned outer);
  std::unique_ptr<Construct> makeLoop(ArrayRef<unsigned> nodes, unsigned frame);

  const Body &body;
  std::vector<Context> contexts = {{}};
  std::map<std::tuple<unsigned, StringRef, Port, unsigned>, unsigned> numbers;
  std::vector<unsigned> contextOf;
  /// What each Identity that has been placed is a copy of.
  std::vector<std::optional<Port>> originals;
};
} // namespace

unsigned Nester::intern(Context context) {
  context.depth = contexts[context.parent].depth + 1;
  auto [entry, isNew] = numbers.try_emplace(
      {context.parent, context.frame, context.predicate, context.side},
      contexts.size());
  if (isNew)
    contexts.push_back(context);
  return entry->second;
}

Port Nester::skipIdentities(Port port) const {
  return originals[port.entry].value_or(port);
}

unsigned Nester::getAncestor(unsigned context, unsigned depth) const {
  while (contexts[context].depth > depth)
    context = contexts[context].parent;
  return context;
}

unsigned Nester::getContext(Port port) {
  const Body::Entry &entry = at(port.entry);
  unsigned own = contextOf[port.entry];
  if (entry.is({"Enter"}))
    return intern(
        {.parent = own, .frame = getAttr(*entry.node, "frame_name").s()});
  if (entry.is({"Switch"}))
    return intern({.parent = own,
                   .predicate = skipIdentities(entry.inputs[1]),
                   .side = port.index});
  return own;
}

/// Gives a node the innermost context of its sources. False if they have none
/// in common.
bool Nester::place(unsigned node, bool isFed) {
  const Body::Entry &entry = at(node);
  unsigned &own = contextOf[node];
  // In a template, nothing has checked how many inputs a node has.
  if (!entry.sites && isKnownOp(entry.node->op()))
    return false;
  if (isFed)
    return true;
  if (entry.is({"Identity"}))
    originals[node] = skipIdentities(entry.inputs.front());
  if (entry.is({"Merge"}) && (entry.inputs.size() != 2 || entry.readers[1]))
    return false;
  if (entry.is({"Enter"}) && getAttr(*entry.node, "frame_name").s().empty())
    return false;
  if (entry.is({"Merge"}) && closes(node)) {
    unsigned first = getContext(entry.inputs[0]),
             second = getContext(entry.inputs[1]);
    const Context &a = contexts[first], &b = contexts[second];
    own = a.parent;
    return first && second && a.frame.empty() && b.frame.empty() &&
           a.parent == b.parent && a.predicate == b.predicate &&
           a.side != b.side;
  }
  SmallVector<unsigned> given;
  for (Port input : entry.inputs)
    if (!entry.is({"Merge"}) || !at(input.entry).is({"NextIteration"}))
      given.push_back(getContext(input));
  for (unsigned control : entry.controls)
    given.push_back(at(control).is({"Enter"}) ? getContext({control})
                                              : contextOf[control]);
  for (unsigned context : given)
    if (contexts[context].depth > contexts[own].depth)
      own = context;
  if (contexts[own].depth > kMostDepth ||
      llvm::any_of(given, [&](unsigned context) {
        return getAncestor(own, contexts[context].depth) != context;
      }))
    return false;
  if (!entry.is({"Exit"}))
    return true;
  // It leaves the false side of the loop's test, and the frame around that.
  const Context &frame = contexts[contexts[own].parent];
  own = frame.parent;
  return !frame.frame.empty();
}

SmallVector<unsigned> Nester::getSources(unsigned node) const {
  auto sources = llvm::to_vector_of<unsigned>(at(node).controls);
  for (Port input : at(node).inputs)
    if (!at(node).is({"Merge"}) || !at(input.entry).is({"NextIteration"}))
      sources.push_back(input.entry);
  return sources;
}

unsigned Nester::getInner(unsigned node, unsigned outer) {
  unsigned context = contextOf[node] == outer && closes(node)
                         ? getContext(at(node).inputs[0])
                         : contextOf[node];
  return getAncestor(context, contexts[outer].depth + 1);
}

std::unique_ptr<Construct> Nester::makeConditional(ArrayRef<unsigned> nodes,
                                                   unsigned outer) {
  auto construct = std::make_unique<Construct>();
  Context inner = contexts[getInner(nodes.front(), outer)];
  construct->predicate = inner.predicate;
  std::array<SmallVector<unsigned>, 2> sides;
  for (unsigned node : nodes) {
    Context own = contexts[getInner(node, outer)];
    if (own.predicate != inner.predicate || !own.frame.empty())
      return nullptr;
    if (contextOf[node] == outer)
      construct->joins.push_back({node, 1 - own.side});
    else
      sides[own.side].push_back(node);
  }
  for (inner.side = 0; inner.side < 2; ++inner.side) {
    std::optional<Steps> steps = nest(sides[inner.side], intern(inner));
    if (!steps)
      return nullptr;
    construct->arms[inner.side] = std::move(*steps);
  }
  return construct;
}

std::unique_ptr<Construct> Nester::makeLoop(ArrayRef<unsigned> nodes,
                                            unsigned frame) {
  auto loop = std::make_unique<Construct>();
  auto tests = llvm::filter_to_vector(nodes, [&](unsigned node) {
    return contextOf[node] == frame && at(node).is({"LoopCond"});
  });
  if (tests.size() != 1)
    return nullptr;
  loop->predicate = {tests.front()};
  unsigned inside =
      intern({.parent = frame, .predicate = loop->predicate, .side = 1});
  DenseMap<unsigned, size_t> stateOf;
  DenseSet<unsigned> carriers;
  for (unsigned node : nodes) {
    if (contextOf[node] != frame || !startsIteration(body, node))
      continue;
    unsigned enter = at(node).inputs[0].entry, next = at(node).inputs[1].entry;
    if (at(enter).is({"NextIteration"}))
      std::swap(enter, next);
    if (!at(enter).is({"Enter"}) || at(enter).readers[0] != 1 ||
        at(next).readers[0] != 1 ||
        (contextOf[next] != inside && contextOf[next] != frame))
      return nullptr;
    stateOf[node] = loop->states.size();
    loop->states.push_back({enter, node, next});
    carriers.insert_range(std::array{node, next});
  }

  std::array<SmallVector<unsigned>, 2> sides;
  for (unsigned node : nodes) {
    if (contextOf[node] == contexts[frame].parent) {
      Port source = at(node).inputs[0];
      if (!at(source.entry).is({"Switch"}) || source.index ||
          !stateOf.contains(at(source.entry).inputs[0].entry))
        return nullptr;
      loop->states[stateOf[at(source.entry).inputs[0].entry]].exits.push_back(
          node);
    } else if (!carriers.contains(node)) {
      unsigned inner = getInner(node, frame);
      if (inner != inside && inner != frame && contexts[inner].frame.empty() &&
          contexts[inner].predicate == loop->predicate)
        return nullptr;
      sides[inner == inside].push_back(node);
    }
  }
  std::optional<Steps> test = nest(sides[0], frame),
                       rest = nest(sides[1], inside);
  if (!test || !rest || loop->states.empty())
    return nullptr;
  loop->arms = {std::move(*test), std::move(*rest)};
  return loop;
}

std::optional<Steps> Nester::nest(ArrayRef<unsigned> nodes, unsigned outer) {
  // Two conditionals may test one predicate, so a construct is what edges join.
  llvm::EquivalenceClasses<unsigned> classes;
  DenseMap<unsigned, unsigned> frames;
  for (unsigned node : nodes) {
    classes.insert(node);
    unsigned inner = getInner(node, outer);
    if (inner == outer)
      continue;
    if (!contexts[inner].frame.empty())
      classes.unionSets(frames.try_emplace(inner, node).first->second, node);
    for (unsigned source : getSources(node))
      if (classes.contains(source) && contextOf[source] != outer)
        classes.unionSets(source, node);
  }
  llvm::MapVector<unsigned, SmallVector<unsigned, 1>> members;
  for (unsigned node : nodes)
    members[classes.getLeaderValue(node)].push_back(node);
  auto indexOf = [&](unsigned node) -> size_t {
    return members.find(classes.getLeaderValue(node)) - members.begin();
  };
  std::vector<SmallVector<size_t, 2>> users(members.size());
  std::vector<size_t> waits(members.size());
  for (unsigned node : nodes)
    for (unsigned source : getSources(node))
      if (classes.contains(source) &&
          (indexOf(source) != indexOf(node) || contextOf[source] == outer)) {
        users[indexOf(source)].push_back(indexOf(node));
        ++waits[indexOf(node)];
      }

  std::set<size_t> ready;
  for (auto [index, count] : llvm::enumerate(waits))
    if (!count)
      ready.insert(index);
  Steps steps;
  while (!ready.empty()) {
    size_t index = ready.extract(ready.begin()).value();
    ArrayRef<unsigned> group = members.begin()[index].second;
    Step &step = steps.emplace_back(group.front());
    if (unsigned inner = getInner(step.node, outer); inner != outer) {
      step.construct = contexts[inner].frame.empty()
                           ? makeConditional(group, outer)
                           : makeLoop(group, inner);
      if (!step.construct)
        return std::nullopt;
    } else if (at(step.node).is({"Merge", "NextIteration"})) {
      return std::nullopt;
    }
    for (size_t user : users[index])
      if (!--waits[user])
        ready.insert(user);
  }
  return steps.size() == members.size() ? std::optional(std::move(steps))
                                        : std::nullopt;
}

std::optional<Steps> nestSteps(const Body &body, ArrayRef<unsigned> order,
                               ArrayRef<Port> results,
                               function_ref<bool(unsigned)> isFed) {
  Nester nester(body);
  if (!llvm::all_of(
          order,
          [&](unsigned node) { return nester.place(node, isFed(node)); }) ||
      llvm::any_of(results,
                   [&](Port port) { return nester.getContext(port) != 0; }))
    return std::nullopt;
  return nester.nest(order, 0);
}

} // namespace amp::tf
