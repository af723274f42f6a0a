// Imports the graph: its inputs, its outputs, and the order of its nodes.

#include "Importer.h"

#include "../Importing.h"
#include "amp/Analysis/NameMatching.h"
#include "amp/Dialect/Constants.h"
#include "mlir/IR/Verifier.h"

using namespace mlir;

namespace amp::tf {

Location Importer::locate(NodeRef at) {
  const Function *owner = at.instance.body->function;
  StringRef name = at.node().name(), prefix = at.instance.prefix;
  auto line = lines.find(
      (name + "@" + (owner ? StringRef(owner->signature().name()) : "")).str());
  // A loop's or a branch's nodes already have its name in theirs.
  if (at.instance.caller &&
      name.starts_with(prefix.drop_front(at.instance.caller->prefix.size())))
    prefix = at.instance.caller->prefix;
  return locateNode(context, (prefix + name).str(),
                    line == lines.end() ? std::nullopt
                                        : std::optional(line->second));
}

InFlightDiagnostic Importer::error(NodeRef at) {
  Location location = locate(at);
  return emitError(location)
         << at.node().op() << " '"
         << cast<NameLoc>(location).getName().getValue() << "' ";
}

Instance &Importer::addInstance(const Body &body) {
  Instance &instance = model.instances.emplace_back(&body);
  instance.entries.resize(body.entries.size());
  return instance;
}

/// What a call adds to the count of nodes, for it takes memory itself.
static constexpr int64_t kNodesPerCall = 20;

static int64_t countOwnNodes(const Body &body) {
  return std::ssize(body.entries) + body.extraPorts +
         (body.function ? kNodesPerCall : 0);
}

/// Stops early, once the count is past the limit.
static int64_t countNodes(Model &model, const Body &body,
                          ArrayRef<unsigned> nodes, unsigned depth,
                          DenseMap<const Function *, int64_t> &counts) {
  int64_t count = countOwnNodes(body);
  auto add = [&](StringRef name) {
    const Function *callee = model.functions.lookup(name);
    if (!callee || depth == kMostCallDepth || count > limits::kNodes)
      return;
    if (counts.try_emplace(callee, 0).second) {
      const Body &inner = model.getBody(*callee);
      int64_t own =
          countNodes(model, inner, llvm::to_vector(llvm::seq(inner.nodeCount)),
                     depth + 1, counts);
      counts[callee] = own;
    }
    count += counts[callee];
  };
  for (unsigned node : nodes) {
    const Body::Entry &entry = body.entries[node];
    add(entry.node->op());
    if (entry.sites)
      forEachFunctionName(*entry.node, add);
  }
  return count;
}

LogicalResult Importer::checkCount(int64_t nodes) {
  if (nodes > limits::kNodes)
    return model.error() << "its functions come to over the limit of "
                         << limits::kNodes << " nodes, counting each call";
  return success();
}

LogicalResult Importer::checkCalls(ArrayRef<unsigned> needed) {
  DenseMap<const Function *, int64_t> counts;
  return checkCount(countNodes(model, *model.graph, needed, 0, counts));
}

FailureOr<std::vector<unsigned>>
Importer::sort(Instance &instance, ArrayRef<unsigned> roots,
               const DenseSet<unsigned> &stops) {
  Body::Order order = instance.body->sort(roots, stops);
  if (order.cycle)
    return error({instance, *order.cycle}) << "depends on itself";
  // `checkCalls` counts too few where functions call each other.
  importedNodes += countOwnNodes(*instance.body);
  if (failed(checkCount(importedNodes)))
    return failure();
  for (unsigned node : order.nodes)
    if (const std::string &problem = instance.body->entries[node].problem;
        !problem.empty())
      return error({instance, node}) << problem;
  instance.onlyCalls &=
      llvm::count_if(order.nodes, [&](unsigned node) {
        return !stops.contains(node) &&
               !instance.body->entries[node].is(
                   {"Const", "Identity", "NoOp", "Placeholder",
                    "ReadVariableOp", "VarHandleOp"});
      }) == 1;
  return std::move(order.nodes);
}

LogicalResult Importer::importBody(Instance &instance, ArrayRef<unsigned> order,
                                   ArrayRef<Port> results) {
  const Body &body = *instance.body;
  std::optional<Steps> steps;
  if (llvm::any_of(order, [&](unsigned node) {
        return body.entries[node].is({"Switch", "Merge"});
      }))
    steps = nestSteps(body, order, results, [&](unsigned node) {
      return instance.entries[node].exists;
    });
  if (steps && failed(importSteps(instance, *steps)))
    return failure();
  for (unsigned node : steps ? ArrayRef<unsigned>() : order)
    if (failed(importNode({instance, node}, /*isFlat=*/true)))
      return failure();
  for (Port port : results) {
    const auto &values = instance.entries[port.entry].values;
    if (port.index >= values.size() || !values[port.index])
      return error({instance, port.entry}) << "gives no tensor " << port.index;
    instance.returns.push_back({values[port.index]});
  }
  return success();
}

Value Importer::addArgument(NodeRef at, Type type) {
  Value argument = function.front().addArgument(type, locate(at));
  at.imported() = {.values = {argument}, .exists = true};
  return argument;
}

/// A variable that the model only reads is an input with a default: the passes
/// see its value, and it stays as it is.
LogicalResult Importer::addArguments(Instance &top, ArrayRef<unsigned> needed) {
  const Body &graph = *top.body;
  SmallVector<unsigned> inOrder(needed);
  llvm::sort(inOrder);
  for (unsigned node : inOrder)
    if (graph.entries[node].is({"Placeholder", "PlaceholderWithDefault"}) &&
        !model.isFolder())
      model.inputs.push_back({graph.entries[node].node->name(), {}, {node}});

  SmallVector<DictionaryAttr> attributes;
  for (const Endpoint &input : model.inputs) {
    NodeRef at{top, input.port.entry};
    if (!at.entry().sites || at.entry().sites->outputs.size() != 1 ||
        at.imported().exists || !at.entry().problem.empty() ||
        at.entry().is({"Enter", "Exit", "LoopCond", "NextIteration"}))
      return error(at) << "cannot be the signature's input '" << input.key
                       << "'";
    NamedAttrList own;
    own.set(kNameAttr, builder.getStringAttr(input.key));
    const AttrValue &stated = getAttr(at.node(), "shape");
    // Early versions wrote no axes where they did not know the shape.
    bool isKnown = stated.has_shape() &&
                   (stated.shape().dim_size() ||
                    model.meta->graph_def().versions().producer() > 21 ||
                    !model.meta->graph_def().has_versions());
    const TensorShape *shape = isKnown ? &stated.shape() : input.shape;
    if (std::string excess = shape ? findExcess(*shape) : ""; !excess.empty())
      return error(at) << excess;
    Type type = getType(at.entry().sites->outputs[0], shape);
    if (at.entry().is({"PlaceholderWithDefault"}) && !model.isFolder()) {
      NodeRef source{top, at.entry().inputs[0].entry};
      const Tensor &value = getAttr(source.node(), "value").tensor();
      // Any other default is computed, and the input is never given.
      if (!source.entry().is({"Const"}) ||
          !isPlainElement(getElementType(type)) ||
          importElement(value.dtype(), context) != getElementType(type))
        continue;
      auto elements = importTensor(value, input.key, model.message, context,
                                   filledBytes, [&] { return error(source); });
      if (failed(elements))
        return failure();
      own.set(kDefaultAttr, *elements);
    }
    Value argument = addArgument(at, type);
    if (const auto &held = getAttr(at.node(), "_handle_shapes").list().shape();
        held.size() == 1)
      handles[argument] = &held[0];
    attributes.push_back(own.getDictionary(context));
  }
  for (unsigned node : needed)
    if (ElementsAttr value = model.variables.lookup(node);
        value && !top.entries[node].exists) {
      StringRef name = graph.entries[node].node->name();
      addArgument({top, node}, value.getType());
      attributes.push_back(builder.getDictionaryAttr(
          {builder.getNamedAttr(kDefaultAttr, value),
           builder.getNamedAttr(kNameAttr, builder.getStringAttr(name)),
           builder.getNamedAttr(kVariableAttr, builder.getUnitAttr())}));
    }
  function.setType(
      builder.getFunctionType(function.front().getArgumentTypes(), {}));
  function.setAllArgAttrs(attributes);
  return success();
}

void Importer::numberAll() {
  SourceMap &map = model.map;
  auto number = [&](ValueRange values) {
    for (Value value : values) {
      map.values[value] = model.elements.size();
      model.elements.push_back(getElementType(value));
    }
  };
  number(function.getArguments());
  function.getBody().walk([&](Operation *op) {
    if (widenings.contains(op))
      return;
    map.nodes.try_emplace(op, map.nodes.size());
    number(op->getResults());
    for (Region &region : op->getRegions())
      number(region.getArguments());
  });
  auto resolve = [&](Use &use) {
    use.sourceId = map.values.lookup_or(use.source, kNoValue);
    if (use.owner)
      use.ownerId = map.nodes.at(use.owner);
  };
  for (Instance &instance : model.instances) {
    llvm::for_each(instance.returns, resolve);
    for (auto [entry, imported] :
         llvm::zip(instance.body->entries, instance.entries)) {
      llvm::for_each(imported.inputs, resolve);
      for (Value value : imported.values)
        imported.results.push_back(map.values.lookup_or(value, kNoValue));
      if (entry.is({"Const"}) && !imported.values.empty() &&
          getConstant(imported.values[0]))
        imported.constant = map.nodes.at(imported.values[0].getDefiningOp());
    }
  }
}

LogicalResult Importer::run(const TensorFlowOptions &options) {
  Location nowhere = builder.getUnknownLoc();
  function = startModule(model, builder, kTensorFlowFormat);
  lines = findSourceLines(model.meta->graph_def().debug_info());

  Instance &top = addInstance(*model.graph);
  top.onlyCalls = true;
  auto results = llvm::map_to_vector(
      model.outputs, [](const Endpoint &output) { return output.port; });
  SmallVector<unsigned> roots =
      llvm::map_to_vector(results, [](Port port) { return port.entry; });
  roots.append(model.targets);
  for (const Endpoint &endpoint :
       llvm::concat<Endpoint>(model.outputs, model.reserved))
    fetched.insert(endpoint.port.entry);
  DenseSet<unsigned> fed;
  for (const Endpoint &input : model.inputs)
    fed.insert(input.port.entry);
  FailureOr<std::vector<unsigned>> order = sort(top, roots, fed);
  if (failed(order) || failed(checkCalls(*order)) ||
      failed(addArguments(top, *order)))
    return failure();
  shapes.emplace(function);
  auto names = llvm::map_to_vector(
      llvm::seq(function.getNumArguments()),
      [&](unsigned index) { return getInputName(function, index); });
  for (const auto &[pattern, sizes] : options.inputShapes)
    for (unsigned index : matchNames(dropFirstPort(pattern), names))
      shapes->assume(function.getArgument(index),
                     {llvm::to_vector_of<Dim, 4>(sizes)});
  if (failed(importBody(top, *order, results)))
    return failure();

  auto returned = llvm::map_to_vector(
      top.returns, [](const Use &use) { return use.source; });
  auto terminator = func::ReturnOp::create(builder, nowhere, returned);
  SmallVector<DictionaryAttr> attributes;
  for (auto [index, use, output] :
       llvm::enumerate(top.returns, model.outputs)) {
    use = {use.source, terminator, static_cast<unsigned>(index)};
    attributes.push_back(builder.getDictionaryAttr(
        builder.getNamedAttr(kNameAttr, builder.getStringAttr(output.key))));
  }
  function.setType(builder.getFunctionType(function.front().getArgumentTypes(),
                                           ValueRange(returned).getTypes()));
  function.setAllResultAttrs(attributes);
  numberAll();
  return verify(*model.module);
}

LogicalResult importGraph(Model &model, const TensorFlowOptions &options) {
  model.context->loadDialect<AmpDialect, func::FuncDialect>();
  return Importer(model).run(options);
}

} // namespace amp::tf
