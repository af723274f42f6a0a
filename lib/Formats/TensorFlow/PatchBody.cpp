#include "../UniqueNames.h"
#include "Patch.h"
#include "llvm/ADT/StringSet.h"

using namespace mlir;

namespace amp::tf {

EditIndex::EditIndex(const Model &model, const Edits &edits)
    : elements(edits.valueCount) {
  for (auto [element, type] : llvm::zip(elements, edits.types))
    element = type ? getElementType(type) : Type();
  for (const Edits::Retype &retype : edits.retypes)
    retyped.insert(retype.value);
  for (const Edits::Rewire &rewire : edits.rewires)
    rewires[{rewire.node, rewire.operand}] = rewire.value;
  for (const Edits::ConvertConstant &conversion : edits.conversions)
    conversions[conversion.node] = conversion.elements;
  for (const Edits::InsertConstant &constant : edits.constants) {
    copies[constant.result] = constant.elements;
    elements[constant.result] = constant.elements.getElementType();
  }
  for (const Edits::InsertCast &cast : edits.casts) {
    castInputs[cast.result] = cast.input;
    elements[cast.result] = cast.element;
  }
  for (const Instance &instance : model.instances)
    for (const Imported &node : instance.entries)
      if (node.isCast && elements[node.results[0]])
        castInputs[node.results[0]] = getFinal(node.inputs[0]);
}

ValueId EditIndex::getFinal(const Use &use) const {
  return use.ownerId
             ? rewires.lookup_or({*use.ownerId, use.operand}, use.sourceId)
             : use.sourceId;
}

DataType EditIndex::getFloatType(ValueId value) const {
  return value != kNoValue && toFloatSet(elements[value])
             ? exportElement(elements[value])
             : DT_INVALID;
}

static bool isFloat(DataType type) {
  return llvm::is_contained({DT_HALF, DT_BFLOAT16, DT_FLOAT, DT_DOUBLE}, type);
}

namespace {
/// A tensor as an edge spells it.
struct Edge {
  std::string text;
  /// The place of the node that gives it. An argument has none.
  std::optional<int> node;
  DataType type;
};

class BodyPatcher {
public:
  BodyPatcher(const Model &model, const EditIndex &edits,
              const Instance &instance, Nodes &nodes, Function *function)
      : model(model), edits(edits), instance(instance), body(*instance.body),
        nodes(nodes), function(function) {}

  LogicalResult run();

private:
  bool isLive(unsigned entry) const {
    const Imported &node = instance.entries[entry];
    return node.exists &&
           (!node.isCast || edits.castInputs.contains(node.results[0]));
  }
  ValueId getValue(Port port) const {
    const auto &results = instance.entries[port.entry].results;
    return port.index < results.size() && isLive(port.entry)
               ? results[port.index]
               : kNoValue;
  }
  DataType getOriginalType(Port port) const;
  Edge getEdge(Port port, std::string text) const;
  Edge getCastEdge(unsigned number) const {
    return getEdge({number}, nodes[static_cast<int>(number)].name() +
                                 (function ? ":y:0" : ""));
  }
  std::string makeName(const std::string &wanted) {
    return makeUnique(names, wanted, /*first=*/1);
  }
  Edge addNode(Node node, const std::string &name, StringRef output,
               DataType type);
  Edge cast(const Edge &input, DataType to);
  Edge supply(ValueId value, Port port, std::string text, Node *consumer);
  void offerCast(unsigned number);
  void retype(unsigned number);
  void rewire(unsigned number);
  void patchSignature();
  LogicalResult keepName(const Endpoint &endpoint, const Edge &edge);
  llvm::StringSet<> listReferences() const;
  void prune(const llvm::StringSet<> &spared);

  const Model &model;
  const EditIndex &edits;
  const Instance &instance;
  const Body &body;
  Nodes &nodes;
  Function *function;
  /// The data inputs of each node, as they were.
  std::vector<SmallVector<std::string, 2>> texts;
  llvm::StringSet<> names;
  DenseMap<ValueId, unsigned> ownCasts;
  /// The new nodes that have taken an output's name.
  DenseSet<int> named;
  std::map<std::pair<std::string, DataType>, Edge> added;
};
} // namespace

DataType BodyPatcher::getOriginalType(Port port) const {
  const Imported &source = instance.entries[port.entry];
  const auto &sites = body.entries[port.entry].sites;
  if (sites)
    return sites->outputs[port.index].isList
               ? DT_VARIANT
               : dereference(sites->outputs[port.index].type);
  if (port.entry >= body.nodeCount)
    return body.function->signature()
        .input_arg(static_cast<int>(port.entry - body.nodeCount))
        .type();
  return source.exists && port.index < source.results.size()
             ? exportElement(model.elements[source.results[port.index]])
             : DT_INVALID;
}

Edge BodyPatcher::getEdge(Port port, std::string text) const {
  DataType original = getOriginalType(port),
           now = edits.getFloatType(getValue(port));
  if (!function && StringRef(text).ends_with(":0"))
    text.resize(text.size() - 2);
  return {text,
          port.entry < body.nodeCount ? std::optional<int>(port.entry)
                                      : std::nullopt,
          isFloat(original) && now != DT_INVALID ? now : original};
}

Edge BodyPatcher::addNode(Node node, const std::string &name, StringRef output,
                          DataType type) {
  node.set_name(makeName(name));
  std::string text =
      function ? (node.name() + ":" + output + ":0").str() : node.name();
  nodes.Add(std::move(node));
  return {text, nodes.size() - 1, type};
}

static std::string getSuffix(DataType type) {
  return type == DT_HALF       ? "f16"
         : type == DT_BFLOAT16 ? "bf16"
         : type == DT_FLOAT    ? "f32"
                               : "f64";
}

/// It runs where its input is made, and so in the same frame and branch.
Edge BodyPatcher::cast(const Edge &input, DataType to) {
  if (auto known = added.find({input.text, to}); known != added.end())
    return known->second;
  Node node;
  node.set_op("Cast");
  node.add_input(input.text);
  if (input.node)
    node.set_device(nodes[*input.node].device());
  editAttr(node, "DstT").set_type(to);
  editAttr(node, "SrcT").set_type(input.type);
  Edge edge = addNode(std::move(node),
                      StringRef(input.text).split(':').first.str() + "/to_" +
                          getSuffix(to),
                      "y", to);
  return added[{input.text, to}] = edge;
}

static bool isControl(StringRef input) { return input.starts_with("^"); }

/// The edge for a value that comes, through casts, from what `port` came from.
/// Calls and branches share values that are separate tensors here, so it is
/// found by going back from the edge itself.
Edge BodyPatcher::supply(ValueId value, Port port, std::string text,
                         Node *consumer) {
  if (value == getValue(port))
    return getEdge(port, text);
  auto skip = [&](Port &at, std::string &spelled,
                  function_ref<void(unsigned)> visit) {
    for (; instance.entries[at.entry].isCast;
         at = body.entries[at.entry].inputs[0]) {
      visit(at.entry);
      spelled = texts[at.entry][0];
    }
  };
  // What a skipped cast waited for, its reader now does.
  skip(port, text, [&](unsigned skipped) {
    for (const std::string &input : SmallVector<std::string>(
             nodes[static_cast<int>(skipped)].input().begin(),
             nodes[static_cast<int>(skipped)].input().end()))
      if (consumer && isControl(input) &&
          !llvm::is_contained(consumer->input(), input))
        consumer->add_input(input);
  });
  SmallVector<ValueId> casts;
  for (; edits.castInputs.contains(value); value = edits.castInputs.at(value))
    casts.push_back(value);

  Edge edge = getEdge(port, text);
  if (ElementsAttr elements = edits.copies.lookup(value)) {
    DataType type = edits.getFloatType(value);
    auto [entry, isNew] = added.try_emplace({"copy of " + edge.text, type});
    if (isNew) {
      const Node &original = nodes[*edge.node];
      Node copy;
      copy.set_op("Const");
      copy.set_device(original.device());
      *copy.mutable_input() = original.input();
      editAttr(copy, "dtype").set_type(type);
      *editAttr(copy, "value").mutable_tensor() = exportTensor(elements);
      entry->second =
          addNode(std::move(copy), original.name() + "/as_" + getSuffix(type),
                  "output", type);
    }
    edge = entry->second;
  }
  for (ValueId link : llvm::reverse(casts)) {
    auto own = ownCasts.find(link);
    Port root{own == ownCasts.end() ? 0 : own->second};
    std::string ignored;
    if (own != ownCasts.end())
      skip(root, ignored, [](unsigned) {});
    bool serves = own != ownCasts.end() && root == port &&
                  body.entries[own->second].controls.empty();
    edge = serves ? getCastEdge(own->second)
                  : cast(edge, edits.getFloatType(link));
  }
  return edge;
}

/// A cast that gave way to one in another call may yet be needed here.
void BodyPatcher::offerCast(unsigned number) {
  const Body::Entry &entry = body.entries[number];
  if (!instance.entries[number].isCast || isLive(number) ||
      !entry.controls.empty())
    return;
  Edge input = getEdge(entry.inputs[0], texts[number][0]),
       edge = getCastEdge(number);
  if (input.type == entry.sites->inputs[0].type)
    added.try_emplace({input.text, edge.type}, edge);
}

/// What TensorFlow inferred of a node's types, which it infers again.
static void forgetInferredTypes(Node &node) {
  node.clear_experimental_type();
  eraseAttr(*node.mutable_attr(), "_handle_dtypes");
  eraseAttr(*node.mutable_attr(), "_handle_shapes");
}

void BodyPatcher::retype(unsigned number) {
  const Imported &imported = instance.entries[number];
  const std::optional<Sites> &sites = body.entries[number].sites;
  Node &node = nodes[static_cast<int>(number)];
  if (!sites || !isLive(number))
    return;
  if (ElementsAttr elements = imported.constant
                                  ? edits.conversions.lookup(*imported.constant)
                                  : nullptr)
    *editAttr(node, "value").mutable_tensor() = exportTensor(elements);
  auto set = [&](const Site &site, ValueId value) {
    DataType type = edits.getFloatType(value);
    if (type == DT_INVALID || type == site.type || site.type == DT_RESOURCE)
      return;
    if (site.type == DT_VARIANT && edits.isRetyped(value))
      node.clear_experimental_type();
    if (site.attribute.empty() || site.type == DT_VARIANT)
      return;
    forgetInferredTypes(node);
    if (site.position)
      editAttr(node, site.attribute)
          .mutable_list()
          ->set_type(*site.position, type);
    else
      editAttr(node, site.attribute).set_type(type);
  };
  for (auto [site, use] : llvm::zip(sites->inputs, imported.inputs))
    if (use.ownerId)
      set(site, edits.getFinal(use));
  for (auto [site, result] : llvm::zip(sites->outputs, imported.results))
    set(site, result);
}

/// An input that no operand stands for must still get the type that its node
/// states.
void BodyPatcher::rewire(unsigned number) {
  const Imported &imported = instance.entries[number];
  const Body::Entry &entry = body.entries[number];
  Node &node = nodes[static_cast<int>(number)];
  if (!entry.problem.empty())
    return;
  std::string problem;
  std::optional<Sites> sites =
      isLive(number) ? findSites(node, problem) : std::nullopt;
  int place = 0;
  for (auto [index, port, text] :
       llvm::enumerate(entry.inputs, texts[number])) {
    while (isControl(node.input(place)))
      ++place;
    const Use *use = isLive(number) && index < imported.inputs.size()
                         ? &imported.inputs[index]
                         : nullptr;
    Edge edge = getEdge(port, text), now = edge;
    if (use && use->ownerId)
      now = supply(edits.getFinal(*use), port, text, &node);
    else if (DataType wanted = sites && !sites->inputs[index].isList
                                   ? dereference(sites->inputs[index].type)
                                   : getOriginalType(port);
             wanted != edge.type && isFloat(wanted) && isFloat(edge.type))
      now = cast(edge, wanted);
    if (now.text != edge.text)
      node.set_input(place, now.text);
    ++place;
  }
}

void BodyPatcher::patchSignature() {
  auto set = [&](Prototype::Argument &argument, ValueId value) {
    DataType type = edits.getFloatType(value);
    if (type == DT_INVALID || argument.type() == DT_RESOURCE ||
        argument.type() == type)
      return;
    if (argument.type() != DT_VARIANT)
      argument.set_type(type);
    else if (!edits.isRetyped(value))
      return;
    argument.clear_experimental_full_type();
    for (HandleData &held : *argument.mutable_handle_data())
      held.set_dtype(type);
  };
  Prototype &prototype = *function->mutable_signature();
  for (auto [argument, imported] :
       llvm::zip(*prototype.mutable_input_arg(),
                 llvm::drop_begin(instance.entries, body.nodeCount)))
    set(argument, imported.results[0]);
  for (auto [result, use, port] : llvm::zip(*prototype.mutable_output_arg(),
                                            instance.returns, body.returns)) {
    set(result, edits.getFinal(use));
    for (Function::Binding &binding : *function->mutable_ret())
      if (binding.key() == result.name())
        binding.set_value(
            supply(edits.getFinal(use), port, binding.value(), nullptr).text);
  }
}

/// The node steps aside, and what now gives its value takes its name.
LogicalResult BodyPatcher::keepName(const Endpoint &endpoint,
                                    const Edge &edge) {
  Node &old = nodes[static_cast<int>(endpoint.port.entry)];
  if (endpoint.port.index)
    return model.error()
           << "the output '" << endpoint.key
           << "' would have to change its name; put an Identity after it";
  std::string name = old.name(), aside = makeName(name + "/before_cast");
  const std::string &source = edge.text;
  bool isNew = edge.node >= static_cast<int>(body.nodeCount) &&
               named.insert(*edge.node).second;
  old.set_name(aside);
  for (Node &node : nodes)
    for (std::string &input : *node.mutable_input())
      if (StringRef(input).split(':').first == name)
        input.replace(0, name.size(), aside);
      else if (isNew && input == source)
        input = name;
  if (isNew) {
    nodes[*edge.node].set_name(name);
    return success();
  }
  Node &copy = *nodes.Add();
  copy.set_name(name);
  copy.set_op("Identity");
  copy.add_input(source);
  editAttr(copy, "T").set_type(edge.type);
  return success();
}

llvm::StringSet<> BodyPatcher::listReferences() const {
  llvm::StringSet<> references;
  for (const Node &node : nodes) {
    for (StringRef input : node.input())
      references.insert(input.ltrim('^').split(':').first);
    for (StringRef place : getAttr(node, "_class").list().s())
      references.insert(place.split('@').second);
  }
  if (function)
    for (const Function::Binding &binding :
         llvm::concat<const Function::Binding>(function->ret(),
                                               function->control_ret()))
      references.insert(StringRef(binding.value()).split(':').first);
  else
    for (const Endpoint &endpoint :
         llvm::concat<const Endpoint>(model.outputs, model.reserved))
      references.insert(StringRef(endpoint.tensor).split(':').first);
  return references;
}

/// Removes the casts and constants that nothing reads any more. They would
/// otherwise count as outputs.
void BodyPatcher::prune(const llvm::StringSet<> &spared) {
  for (int size = -1; std::exchange(size, nodes.size()) != nodes.size();) {
    llvm::StringSet<> references = listReferences();
    nodes.erase(std::remove_if(nodes.begin(), nodes.end(),
                               [&](const Node &node) {
                                 return isOneOf(node, {"Cast", "Const"}) &&
                                        !references.contains(node.name()) &&
                                        !spared.contains(node.name());
                               }),
                nodes.end());
  }
}

LogicalResult BodyPatcher::run() {
  llvm::StringSet<> references = listReferences(), spared;
  for (auto [number, node] : llvm::enumerate(nodes)) {
    names.insert(node.name());
    // A SavedModel's objects, gradients and collections may name any node.
    if (model.isFolder() || !references.contains(node.name()))
      spared.insert(node.name());
    llvm::copy_if(node.input(), std::back_inserter(texts.emplace_back()),
                  std::not_fn(isControl));
    if (instance.entries[number].isCast && isLive(number))
      ownCasts[instance.entries[number].results[0]] = number;
  }
  for (unsigned number = 0; number < body.nodeCount; ++number) {
    offerCast(number);
    retype(number);
  }
  for (unsigned number = 0; number < body.nodeCount; ++number)
    rewire(number);
  if (function) {
    patchSignature();
  } else {
    // Renaming comes last, since edges are made from the old names.
    std::map<Port, std::pair<const Endpoint *, Edge>> wanted;
    for (auto [output, use] : llvm::zip(model.outputs, instance.returns))
      wanted.try_emplace(
          output.port, &output,
          supply(edits.getFinal(use), output.port, output.tensor, nullptr));
    for (const Endpoint &other : model.reserved)
      if (Edge edge = getEdge(other.port, other.tensor);
          edge.type != getOriginalType(other.port) &&
          !wanted.contains(other.port))
        wanted.try_emplace(other.port, &other,
                           cast(edge, getOriginalType(other.port)));
    for (auto &[port, want] : wanted) {
      auto &[endpoint, edge] = want;
      if (edge.node == static_cast<int>(port.entry))
        continue;
      // An earlier output may have renamed its node.
      edge.text.replace(0, edge.text.find(':'), nodes[*edge.node].name());
      if (failed(keepName(*endpoint, edge)))
        return failure();
    }
  }
  prune(spared);
  return success();
}

LogicalResult patchBody(const Model &model, const EditIndex &edits,
                        const Instance &instance, Nodes &nodes,
                        Function *function) {
  return BodyPatcher(model, edits, instance, nodes, function).run();
}

} // namespace amp::tf
