#include "Aliases.h"

#include "Lowering.h"
#include "OpTable.h"

namespace amp::torch {

bool isConversion(const Node &node) {
  return llvm::is_contained<ArrayRef<StringRef>>(
      {"_to_copy", "prims.convert_element_type", "to", "type_as"}, node.base);
}

bool isAssertion(const Node &node) {
  return node.base.starts_with("_assert_") ||
         node.base.starts_with("sym_constrain_range");
}

SmallVector<Item *> getHandedItems(Node &node) {
  SmallVector<Item *> items;
  for (Argument &argument : node.arguments)
    for (Item &item : argument.items)
      items.push_back(&item);
  items.erase(items.begin(),
              items.end() -
                  std::min(items.size(), node.graphs[0]->inputs.size()));
  return items;
}

/// Whether each graph takes what it is handed, and gives the node's outputs.
static bool fitsGraphs(const Node &node) {
  auto matches = [](const Variable *a, const Variable *b) {
    return !a || (b && a->isTensor == b->isTensor);
  };
  SmallVector<Item *> handed = getHandedItems(const_cast<Node &>(node));
  return llvm::all_of(node.graphs, [&](const auto &graph) {
    return llvm::equal(graph->inputs, handed,
                       [&](Variable *input, const Item *item) {
                         return matches(input, item->variable);
                       }) &&
           llvm::equal(node.outputs, graph->outputs,
                       [&](Variable *output, const Item &item) {
                         return matches(output, item.variable);
                       });
  });
}

bool isWrapper(const Node &node) {
  // Where autocast is on, PyTorch chooses types of its own.
  bool turnsAutocastOff = node.op == "higher_order.wrap_with_autocast" &&
                          node.arguments.size() > 2 &&
                          node.arguments[2].items.size() == 1 &&
                          !node.arguments[2].items[0].integer;
  return (turnsAutocastOff ||
          node.op == "higher_order.wrap_with_set_grad_enabled") &&
         node.graphs.size() == 1 && fitsGraphs(node);
}

bool isConditional(const Node &node) {
  return node.op == "higher_order.cond" && node.graphs.size() == 2 &&
         node.arguments[0].items.size() == 1 &&
         node.arguments[0].items[0].variable && fitsGraphs(node) &&
         !llvm::is_contained(node.outputs, nullptr);
}

namespace {
/// Both passes number the nodes alike.
class AliasFinder {
public:
  explicit AliasFinder(std::deque<Storage> &storages) : storages(storages) {}
  void findReads(Graph &graph);
  void visit(Graph &graph);
  void define(Variable *variable, Variable *parent = nullptr);

  void judgeCopies();

  size_t position = 0;

private:
  void visitGraphs(Node &node);
  void visitOp(Node &node);

  std::deque<Storage> &storages;
  /// The conversions that copy, each with its position.
  std::vector<std::pair<Node *, size_t>> copies;
};
} // namespace

void AliasFinder::findReads(Graph &graph) {
  for (Node &node : graph.nodes) {
    ++position;
    for (Item *item : node.getTensors())
      if (!isAssertion(node) && !node.base.starts_with("sym_"))
        item->variable->lastRead = position;
    if (isWrapper(node) || isConditional(node))
      for (auto &inner : node.graphs)
        findReads(*inner);
  }
  ++position;
  for (Item &output : graph.outputs)
    if (output.variable)
      output.variable->lastRead = position;
}

void AliasFinder::define(Variable *variable, Variable *parent) {
  if (!variable || !variable->isTensor)
    return;
  variable->parent = parent;
  Storage &storage =
      parent ? *parent->storage : storages.emplace_back(variable);
  variable->storage = &storage;
  storage.lastRead = std::max(storage.lastRead, variable->lastRead);
}

static SmallVector<Variable *, 0> findWritten(Node &node, bool isKnown) {
  SmallVector<Variable *, 0> written;
  // Another library's op that gives nothing is there for what it writes.
  bool writesAll = !isKnown && !isAssertion(node) &&
                   llvm::none_of(node.outputs, std::identity());
  for (Argument &argument : node.arguments)
    for (Item &item : argument.items)
      if (item.isTensor() &&
          (writesAll ||
           (node.isInPlace && &argument == node.arguments.data()) ||
           (argument.name == "out" &&
            StringRef(node.overload).ends_with("out"))))
        written.push_back(item.variable);
  return written;
}

/// Whether an op that copies only if it has to is sure not to.
static bool staysInPlace(Node &node, const Variable &from, const Variable &to) {
  const Item *copy = node.findItem("copy");
  return from.isContiguous && to.isContiguous && from.element == to.element &&
         from.device == to.device && !(copy && copy->integer);
}

void AliasFinder::visitOp(Node &node) {
  Aliasing aliasing = getAliasing(node.base);
  bool isKnown = findLowerer(node.base) || findOpRule(node.base);
  node.written = findWritten(node, isKnown);
  for (Variable *target : node.written) {
    Storage &storage = *target->storage;
    storage.writtenAt.push_back(position);
    storage.isShared |= storage.isInput || storage.lastRead > position;
    storage.isExact &= node.written.size() == 1 && node.outputs.size() == 1 &&
                       aliasing == Aliasing::Never;
  }
  Variable *self = node.getSelf();
  if (Variable *result = node.outputs.size() == 1 ? node.outputs[0] : nullptr;
      self && result && result->isTensor && isConversion(node) &&
      node.written.empty() &&
      (result->element != self->element || node.base == "_to_copy" ||
       (node.findItem("copy") && node.findItem("copy")->integer))) {
    copies.emplace_back(&node, position);
    ++self->storage->copies;
    return define(result);
  }
  if (self && aliasing == Aliasing::ByLayout)
    self->storage->isShared = true;
  Variable *parent =
      !node.written.empty() ? node.written.front()
      : aliasing != Aliasing::Never || (!isKnown && node.base.empty())
          ? self
          : nullptr;
  for (Variable *output : node.outputs) {
    define(output, parent);
    if (!output || !output->parent || !node.written.empty())
      continue;
    output->view = &node;
    output->mayBeCopy =
        aliasing != Aliasing::Always && (aliasing != Aliasing::Perhaps ||
                                         !staysInPlace(node, *parent, *output));
  }
}

void AliasFinder::visitGraphs(Node &node) {
  SmallVector<Item *> handed = getHandedItems(node);
  for (auto &graph : node.graphs) {
    for (auto [input, item] : llvm::zip(graph->inputs, handed))
      define(input, item->variable);
    visit(*graph);
  }
  for (auto [output, item] : llvm::zip(node.outputs, node.graphs[0]->outputs))
    define(output, node.graphs.size() == 1 ? item.variable : nullptr);
}

void AliasFinder::visit(Graph &graph) {
  for (Node &node : graph.nodes) {
    ++position;
    if (isWrapper(node) || isConditional(node))
      visitGraphs(node);
    else
      visitOp(node);
  }
  ++position;
}

/// The passes may remove a conversion, merge it with another, or move it to its
/// first reader. Where that is safe, its source takes on its reads and writes.
void AliasFinder::judgeCopies() {
  for (auto [node, at] : llvm::reverse(copies)) {
    Storage &from = *node->getSelf()->storage, &to = *node->outputs[0]->storage;
    bool sourceChanges =
        llvm::any_of(from.writtenAt, [&, at = at](size_t write) {
          return write > at && write <= to.lastRead;
        });
    bool isTakenOver = !from.isInput && !from.isShared && from.lastRead <= at &&
                       from.copies == 1;
    node->mustCopy = sourceChanges ||
                     ((to.isShared || !to.writtenAt.empty()) && !isTakenOver);
    if (node->mustCopy)
      continue;
    from.lastRead = std::max(from.lastRead, to.lastRead);
    llvm::append_range(from.writtenAt, to.writtenAt);
  }
}

void findAliases(Graph &graph, std::deque<Storage> &storages) {
  AliasFinder finder(storages);
  finder.findReads(graph);
  finder.position = 0;
  for (Variable *input : graph.inputs) {
    finder.define(input);
    if (input && input->storage)
      input->storage->isInput = true;
  }
  finder.visit(graph);
  finder.judgeCopies();
}

} // namespace amp::torch
