// Settles layers of choices on a module's ops, and reads pins back from them.

#include "Choices/Choices.h"
#include "amp/Analysis/Summary.h"
#include "amp/Analysis/TypeGraph.h"
#include "amp/Dialect/Names.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/Support/JSON.h"

using namespace mlir;
using namespace amp;

static std::vector<Operation *> getComputations(ModuleOp module) {
  std::vector<Operation *> ops;
  module.walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (isComputation(op))
      ops.push_back(op);
  });
  return ops;
}

std::vector<Operation *> amp::getPinnableOps(ModuleOp module) {
  std::vector<Operation *> ops = getComputations(module);
  llvm::erase_if(ops,
                 [](Operation *op) { return !isMixable(getPrecision(op)); });
  return ops;
}

namespace {
/// Finds nodes as matchNames does, without a search for each exact name.
struct NodeIndex {
  NodeIndex() = default;
  explicit NodeIndex(ModuleOp module) : ops(getPinnableOps(module)) {
    for (auto [index, op] : llvm::enumerate(ops))
      byName[names.emplace_back(getNodeName(op))].push_back(index);
  }

  SmallVector<unsigned> match(StringRef pattern) const {
    return byName.contains(pattern) ? byName.at(pattern)
                                    : matchNames(pattern, names);
  }

  std::vector<Operation *> ops;
  std::vector<std::string> names;
  llvm::StringMap<SmallVector<unsigned>> byName;
};
} // namespace

static bool hasNoEntries(const PolicyOptions &lists) {
  return llvm::all_of(getLists(lists),
                      [](auto list) { return list.second->empty(); });
}

static bool hasPins(ModuleOp module) {
  auto name = StringAttr::get(module.getContext(), kPinAttr);
  return module
      .walk([&](Operation *op) {
        return op->hasAttr(name) ? WalkResult::interrupt()
                                 : WalkResult::advance();
      })
      .wasInterrupted();
}

static void removePattern(PolicyOptions &lists, const std::string &pattern) {
  for (auto [list, patterns] : getLists(lists))
    llvm::erase(*patterns, pattern);
  lists.origins.erase(pattern);
}

static void addPattern(PolicyOptions &lists, List to,
                       const std::string &pattern, StringRef origin) {
  removePattern(lists, pattern);
  for (auto [list, patterns] : getLists(lists))
    if (list == to)
      patterns->push_back(pattern);
  if (!origin.empty())
    lists.origins[pattern] = origin;
}

/// One set of lists that puts each op where `upper` does, if that names it, and
/// otherwise where `lower` does. Within a set the closer match wins, so where
/// that is `lower`'s, it is dropped or outdone by the node's own name.
static PolicyOptions overlay(const PolicyOptions &lower,
                             const PolicyOptions &upper, ModuleOp module) {
  if (hasNoEntries(upper))
    return lower;
  PolicyOptions merged = lower;
  for (auto [list, patterns] : getLists(upper))
    for (const std::string &pattern : *patterns)
      addPattern(merged, list, pattern,
                 upper.origins.contains(pattern) ? upper.origins.at(pattern)
                                                 : StringRef());
  Policy winner(upper, module.getContext());
  std::vector<Operation *> ops = getComputations(module);
  // Dropping a pattern can uncover another. Each round settles one closeness.
  static constexpr int kRounds = 4;
  for (int round = 0; round < kRounds; ++round) {
    const PolicyOptions current = merged;
    Policy policy(current, module.getContext());
    llvm::StringSet<> stillNeeded;
    std::vector<std::pair<Operation *, StringRef>> losses;
    for (Operation *op : ops) {
      Policy::Entry wanted = winner.lookup(op), got = policy.lookup(op);
      if (wanted.pattern.empty())
        stillNeeded.insert(got.pattern);
      else if (wanted.list != got.list)
        losses.emplace_back(op, got.pattern);
    }
    if (losses.empty())
      break;
    for (auto [op, pattern] : losses) {
      Policy::Entry wanted = winner.lookup(op);
      if (!stillNeeded.contains(pattern) || getNodeName(op).empty())
        removePattern(merged, pattern.str());
      else
        addPattern(merged, wanted.list, getNodeName(op).str(),
                   "for " + wanted.describe());
    }
  }
  return merged;
}

static Type parsePinType(StringRef name, MLIRContext *context) {
  FloatSet type = name == "f32" ? kF32 : name == "f16" ? kF16 : kBF16;
  return getMembers(type, context).front();
}

/// An exact name wins over a glob, and between equals f32 wins.
static DenseMap<Operation *, Resolution::Pinned>
placePins(ArrayRef<Pin> pins, const NodeIndex &nodes,
          std::vector<const Pin *> &unmatched) {
  DenseMap<Operation *, Resolution::Pinned> placed;
  DenseMap<Operation *, std::tuple<bool, bool, bool>> ranks;
  for (const Pin &pin : pins) {
    SmallVector<unsigned> matches = nodes.match(pin.node);
    if (pin.index)
      matches = *pin.index < matches.size()
                    ? SmallVector<unsigned>{matches[*pin.index]}
                    : SmallVector<unsigned>();
    if (matches.empty())
      unmatched.push_back(&pin);
    for (unsigned index : matches) {
      Operation *op = nodes.ops[index];
      std::tuple rank{pin.index.has_value(), nodes.names[index] == pin.node,
                      pin.type == "f32"};
      if (placed.contains(op) && ranks[op] >= rank)
        continue;
      ranks[op] = rank;
      placed[op] = {parsePinType(pin.type, op->getContext()),
                    pin.reason.empty()
                        ? "pinned by the policy's entry '" + pin.node + "'"
                        : pin.reason};
    }
  }
  return placed;
}

static bool holdsEntry(const PolicyOptions &lists, const Policy::Entry &entry) {
  return llvm::any_of(getLists(lists), [&](auto list) {
    return list.first == entry.list &&
           llvm::is_contained(*list.second, entry.pattern);
  });
}

Resolution amp::resolve(ArrayRef<Choices> layers, ModuleOp module) {
  Resolution resolution;
  NodeIndex nodes;
  if (hasPins(module) || llvm::any_of(layers, [](const Choices &layer) {
        return !layer.pins.empty();
      }))
    nodes = NodeIndex(module);
  DenseMap<Operation *, size_t> pinnedIn;
  // A pin that has no reason was written by hand, and is part of the model.
  for (Operation *op : nodes.ops) {
    auto type = op->getAttrOfType<TypeAttr>(kPinAttr);
    auto reason = op->getAttrOfType<StringAttr>(kPinReasonAttr);
    if (type && reason) {
      resolution.pins[op] = {type.getValue(), reason.str()};
      pinnedIn[op] = 0;
    }
  }
  std::vector<Policy> policies;
  for (auto [level, layer] : llvm::enumerate(layers)) {
    resolution.lists = overlay(resolution.lists, layer.lists, module);
    policies.emplace_back(layer.lists, module.getContext());
    for (auto &[op, pin] : placePins(layer.pins, nodes, resolution.unmatched)) {
      resolution.pins[op] = std::move(pin);
      pinnedIn[op] = level;
    }
  }

  for (Operation *op : nodes.ops) {
    if (!pinnedIn.contains(op))
      continue;
    size_t own = pinnedIn[op];
    Policy::Entry entry;
    for (size_t level = layers.size() - 1; level > own && entry.pattern.empty();
         --level)
      entry = policies[level].lookup(op);
    // A pin that was made beside the same entry is a deliberate exception.
    if (entry.pattern.empty() || holdsEntry(layers[own].lists, entry))
      continue;
    bool agrees = isLow(resolution.pins[op].type)
                      ? entry.list == List::Allow
                      : entry.list == List::Deny || entry.list == List::None;
    if (!agrees) {
      resolution.pins.erase(op);
      resolution.released.push_back(op);
    }
  }
  return resolution;
}

/// JSON cannot hold a name that is not UTF-8, but a glob can stand for it.
static std::string toPattern(StringRef name) {
  if (llvm::json::isUTF8(name))
    return name.str();
  std::string glob;
  for (char byte : name)
    glob +=
        llvm::isASCII(byte) && !StringRef("*[\\").contains(byte) ? byte : '?';
  return glob;
}

std::vector<Pin> amp::collectPins(ModuleOp module) {
  if (!hasPins(module))
    return {};
  NodeIndex nodes(module);
  std::vector<Pin> pins;
  for (auto [index, op] : llvm::enumerate(nodes.ops)) {
    auto type = op->getAttrOfType<TypeAttr>(kPinAttr);
    auto reason = op->getAttrOfType<StringAttr>(kPinReasonAttr);
    if (!type || !reason || !isMixable(type.getValue()))
      continue;
    Pin pin{.node = toPattern(nodes.names[index]),
            .type = llvm::formatv("{0}", type.getValue()),
            .reason = reason.str()};
    if (SmallVector<unsigned> matches = nodes.match(pin.node);
        matches.size() > 1)
      pin.index = llvm::find(matches, index) - matches.begin();
    pins.push_back(std::move(pin));
  }
  return pins;
}

PolicyOptions amp::dropUnmatched(const PolicyOptions &lists, ModuleOp module) {
  if (hasNoEntries(lists))
    return lists;
  std::vector<Operation *> ops = getComputations(module);
  llvm::StringSet<> deciding;
  Policy whole(lists, module.getContext());
  for (Operation *op : ops)
    deciding.insert(whole.lookup(op).pattern);
  PolicyOptions kept = lists;
  for (auto [list, patterns] : getLists(kept))
    llvm::erase_if(*patterns, [&](const std::string &pattern) {
      if (deciding.contains(pattern))
        return false;
      PolicyOptions alone{.allow = {pattern}};
      Policy policy(alone, module.getContext());
      return llvm::all_of(ops, [&](Operation *op) {
        return policy.lookup(op).pattern.empty();
      });
    });
  return kept;
}
