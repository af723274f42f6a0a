// Reads of memory that has been written under another name. Each view is
// applied to the positions of its storage's elements, so that a write becomes a
// scatter and a later read a gather.

#include "Importer.h"
#include "amp/Dialect/Constants.h"

using namespace mlir;

namespace amp::torch {

void Importer::define(Variable *variable, Value value) {
  if (!variable)
    return;
  variable->value = value;
  if (variable->storage)
    variable->version = variable->storage->writes.size();
}

void Importer::recordWrites(Node &node) {
  Variable *result = node.outputs.empty() ? nullptr : node.outputs[0];
  for (Variable *target : node.written)
    if (target->storage->isShared) {
      target->storage->writes.emplace_back(target,
                                           result ? result->value : Value());
      target->storage->isExact &=
          result && result->isTensor && result->element == target->element;
    }
  if (result)
    define(result, result->value);
}

/// Null if a view on the way has no typed form, or may be a copy.
Value Importer::findPositions(Variable &variable, Node &reader) {
  SmallVector<Variable *> chain = {&variable};
  while (!chain.back()->positions && chain.back()->parent)
    chain.push_back(chain.back()->parent);
  if (Variable *root = chain.pop_back_val(); !root->positions) {
    Lowering n = startLowering(reader);
    root->positions =
        n.reshape(n.countTo(n.make("size", root->value, {}, n.b.getI64Type())),
                  n.measure(root->value));
    seal(n, Role::Hidden);
  }
  for (Variable *next : llvm::reverse(chain)) {
    if (next->mayBeCopy)
      return {};
    next->positions = next->parent->positions;
    if (!next->view || next->view->statesType)
      continue;
    Lowering n = startLowering(*next->view);
    n.standIn = std::exchange(next->positions, {});
    Values views = lower(n);
    if (views.empty())
      return {};
    seal(n, Role::Hidden);
    for (auto [output, positions] : llvm::zip(next->view->outputs, views))
      if (output)
        output->positions = positions;
  }
  return variable.positions;
}

Value Importer::readAgain(Variable &variable, Value stale, Node &reader) {
  Storage &storage = *variable.storage;
  auto unseen = ArrayRef(storage.writes).drop_front(storage.version);
  // What is kept for later reads must not lie in one branch of a conditional.
  storage.isExact =
      storage.isExact && isPlainElement(variable.element) &&
      storage.root->value.getParentBlock() == builder.getBlock() &&
      findPositions(variable, reader) &&
      llvm::all_of(llvm::make_first_range(unseen), [&](Variable *target) {
        return findPositions(*target, reader) != nullptr;
      });
  Lowering n = startLowering(reader);
  Value fresh;
  if (storage.isExact) {
    if (!storage.contents)
      storage.contents = n.reshape(storage.root->value, n.ints(-1));
    for (auto [target, result] : unseen)
      storage.contents = n.makeOnnx("ScatterElements",
                                    {storage.contents,
                                     n.reshape(target->positions, n.ints(-1)),
                                     n.reshape(result, n.ints(-1))});
    storage.version = storage.writes.size();
    fresh = n.gather(storage.contents, variable.positions, 0);
  } else {
    StringRef obstacle =
        "it reads a tensor that was written under another name, in a "
        "way that amp-opt cannot follow; run_decompositions() spells that out";
    Operation *op = n.makeOp(
        "foreign", Term(stale),
        {n.textAttr("kind", reader.op), n.textAttr("format", kTorchFormat),
         n.attr("parameters",
                n.b.getDictionaryAttr({n.textAttr("obstacle", obstacle),
                                       n.intAttr("keeps_shape", 1)}))},
        variable.element);
    fresh = op->getResult(0);
  }
  seal(n, Role::Hidden);
  return fresh;
}

/// Casts of one barrier's result are not shared with any other read, so none is
/// made before a write and read after it.
void Importer::read(Item &item, Node &reader, bool keepsType) {
  if (!item.variable)
    return;
  Variable &variable = *item.variable;
  item.use.source = variable.value;
  if (!variable.isTensor || !(keepsType || variable.storage->isShared))
    return;
  Lowering n = startLowering(reader);
  item.use.source = n.make("identity", variable.value);
  item.use.barrier = seal(n, Role::Hidden);
  if (variable.version < variable.storage->writes.size())
    item.use.source = readAgain(variable, item.use.source, reader);
}

} // namespace amp::torch
