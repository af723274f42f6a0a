// Imports graphs: their inputs, their outputs, and the graphs inside them.

#include "Importer.h"

#include "../Importing.h"
#include "../Traceback.h"
#include "amp/Dialect/Constants.h"
#include "mlir/IR/Verifier.h"
#include "llvm/ADT/StringSet.h"

using namespace mlir;

namespace amp::torch {

bool isMovableCast(Operation *op) {
  return isa_and_present<CastOp>(op) &&
         (toFloatSet(getElementType(op->getResult(0))) & ~kF64);
}

Location Importer::locate(const Node &node) {
  return locateNode(context, node.name,
                    findOwnFrame(node.metadata.lookup("stack_trace")));
}

Type Importer::getType(const Variable &variable) {
  if (!variable.sizes)
    return UnrankedTensorType::get(variable.element);
  return RankedTensorType::get(*variable.sizes, variable.element);
}

/// A weight is a constant, unless it changes or has to stay as it is.
void Importer::importInput(Variable &input,
                           SmallVector<DictionaryAttr> &attributes) {
  InputSpec spec = model.program.inputs.lookup(input.name);
  bool isStored = !spec.key.empty();
  if (isStored && !input.isRead)
    return;
  std::string name = isStored ? spec.key : input.name;
  // A running program's inputs have no names that users know.
  if (!spec.name.empty() && spec.role != "input")
    name = spec.name;
  Location location = NameLoc::get(builder.getStringAttr(name));
  ElementsAttr elements = isStored && input.isTensor
                              ? model.weights.read(spec.key, input)
                              : nullptr;
  if (elements && !model.program.isLive && !input.storage->isShared &&
      !input.storage->isUpdated)
    return define(&input, ConstantOp::create(builder, location,
                                             elements.getType(), elements));

  NamedAttrList own;
  own.set(kNameAttr, builder.getStringAttr(name));
  if (elements) {
    own.set(kDefaultAttr, elements);
    own.set(kVariableAttr, builder.getUnitAttr());
  } else if (isStored) {
    emitWarning(location)
        << "the values of '" << name
        << "' are pickled or not in the archive, so it counts as an input";
  }
  if (!spec.role.empty())
    own.set(kRoleAttr, builder.getStringAttr(spec.role));
  if (!spec.example.empty() && toFloatSet(input.element))
    own.set(kExampleAttr, DenseElementsAttr::get(
                              RankedTensorType::get(std::ssize(spec.example),
                                                    builder.getF64Type()),
                              ArrayRef(spec.example)));
  if (input.isTensor &&
      llvm::any_of(input.symbols, std::not_fn(&std::string::empty)))
    own.set(kDimNamesAttr, builder.getStrArrayAttr(
                               llvm::to_vector_of<StringRef>(input.symbols)));
  attributes.push_back(own.getDictionary(context));
  define(&input, function.front().addArgument(getType(input), location));
}

/// A size that comes as an input of its own is read from a tensor that has it.
void Importer::importInputs() {
  SmallVector<DictionaryAttr> attributes;
  llvm::StringMap<std::pair<Value, int64_t>> axes;
  for (Variable *input : model.program.graph.inputs) {
    if (!input || !input->isTensor)
      continue;
    importInput(*input, attributes);
    for (auto [axis, symbol] : llvm::enumerate(input->symbols))
      if (input->value && !symbol.empty())
        axes.try_emplace(symbol, input->value, axis);
  }
  for (Variable *input : model.program.graph.inputs) {
    if (!input || input->isTensor)
      continue;
    auto [tensor, axis] =
        axes.lookup(input->symbols.empty() ? "" : input->symbols[0]);
    if (!tensor) {
      importInput(*input, attributes);
      continue;
    }
    Lowering n = startLowering(outside);
    input->value = n.gather(n.measure(tensor), n.integer(axis), 0);
    seal(n, Role::Hidden);
  }
  function.setType(
      builder.getFunctionType(function.front().getArgumentTypes(), {}));
  function.setAllArgAttrs(attributes);
}

void Importer::bindInputs(Graph &graph, ArrayRef<Item *> handed) {
  for (auto [input, item] : llvm::zip(graph.inputs, handed))
    define(input, item->use.source);
}

/// Its graph is imported in its place. Values cross in whichever type they
/// have, and the writer casts them on the side that needs it.
void Importer::importWrapper(Node &node) {
  SmallVector<Item *> handed = getHandedItems(node);
  for (Item *item : handed)
    read(*item, node);
  Graph &graph = *node.graphs.front();
  bindInputs(graph, handed);
  bool outer = isAutocastOff;
  isAutocastOff |= StringRef(node.op).ends_with("autocast");
  importNodes(graph);
  isAutocastOff = outer;
  for (auto [output, item] : llvm::zip(node.outputs, graph.outputs)) {
    read(item, node);
    define(output, item.use.source);
  }
}

void Importer::importConditional(Node &node) {
  SmallVector<Item *> handed = getHandedItems(node);
  Item &condition = node.arguments[0].items[0];
  read(condition, node);
  for (Item *item : handed)
    read(*item, node);
  auto types = llvm::map_to_vector(node.outputs, [](Variable *output) -> Type {
    return UnrankedTensorType::get(output->element);
  });
  auto op = IfOp::create(builder, locate(node), types, condition.use.source);
  op->setAttr(kSignatureAttr,
              SignatureAttr::get(context, node.op, {}, {}, kAnyFloat));
  annotate(node, op);
  for (auto [region, graph] : llvm::zip(op->getRegions(), node.graphs)) {
    OpBuilder::InsertionGuard guard(builder);
    builder.createBlock(&region);
    bindInputs(*graph, handed);
    importNodes(*graph);
    for (Item &item : graph->outputs)
      read(item, node);
    auto yield =
        YieldOp::create(builder, op.getLoc(),
                        llvm::map_to_vector(graph->outputs, [](Item &item) {
                          return item.use.source;
                        }));
    for (auto [index, item] : llvm::enumerate(graph->outputs)) {
      item.use.owner = yield;
      item.use.operand = index;
    }
  }
  for (auto [output, result] : llvm::zip(node.outputs, op.getResults()))
    define(output, result);
}

void Importer::importNodes(Graph &graph) {
  for (Node &node : graph.nodes) {
    node.isOpen = isWrapper(node) || isConditional(node);
    if (!node.isOpen)
      importNode(node);
    else if (node.graphs.size() == 1)
      importWrapper(node);
    else
      importConditional(node);
  }
}

void Importer::number(Graph &graph) {
  const SourceMap &map = model.map;
  auto getId = [&](Value value) {
    while (value && isMovableCast(value.getDefiningOp()))
      value = value.getDefiningOp()->getOperand(0);
    return map.values.lookup_or(value, kNoValue);
  };
  auto numberUse = [&](Use &use) {
    use.sourceId = getId(use.source);
    if (use.owner)
      use.ownerId = map.nodes.at(use.owner);
    if (use.barrier)
      use.barrierId = map.nodes.at(use.barrier);
  };
  for (Variable &variable : graph.variables)
    if (variable.value) {
      variable.id = getId(variable.value);
      model.valueNames.try_emplace(variable.id, variable.name);
    }
  for (Node &node : graph.nodes) {
    for (Item *item : node.getTensors())
      numberUse(item->use);
    for (auto &inner : node.graphs)
      if (node.isOpen)
        number(*inner);
  }
  for (Item &item : graph.outputs)
    numberUse(item.use);
}

void Importer::numberAll() {
  SourceMap &map = model.map;
  for (Value argument : function.getArguments())
    map.values.try_emplace(argument, map.values.size());
  function.getBody().walk([&](Operation *op) {
    if (isMovableCast(op))
      return;
    map.nodes.try_emplace(op, map.nodes.size());
    for (Value result : op->getResults())
      map.values.try_emplace(result, map.values.size());
  });
  number(model.program.graph);
  for (Variable *input : model.program.graph.inputs)
    if (input && input->value && getConstant(input->value))
      model.constants[map.nodes.at(input->value.getDefiningOp())] = input;
}

LogicalResult Importer::run() {
  Location nowhere = builder.getUnknownLoc();
  function = startModule(model, builder, kTorchFormat);
  importInputs();
  Graph &graph = model.program.graph;
  importNodes(graph);

  SmallVector<Item *> outputs;
  for (Item &item : graph.outputs)
    if (item.variable) {
      read(item, outside);
      outputs.push_back(&item);
    }
  auto terminator = func::ReturnOp::create(
      builder, nowhere, llvm::map_to_vector(outputs, [](Item *item) {
        return item->use.source;
      }));
  SmallVector<DictionaryAttr> attributes;
  llvm::StringSet<> taken;
  for (auto [index, item] : llvm::enumerate(outputs)) {
    item->use.owner = terminator;
    item->use.operand = index;
    std::string name = item->variable->name;
    if (!taken.insert(name).second)
      name += "." + std::to_string(index);
    attributes.push_back(builder.getDictionaryAttr(
        builder.getNamedAttr(kNameAttr, builder.getStringAttr(name))));
  }
  function.setType(builder.getFunctionType(function.front().getArgumentTypes(),
                                           terminator.getOperandTypes()));
  function.setAllResultAttrs(attributes);
  numberAll();
  return verify(*model.module);
}

LogicalResult importProgram(Model &model) { return Importer(model).run(); }

} // namespace amp::torch
