// Applies edits to the program's JSON. Each cast is written right before its
// first reader, in that reader's graph.

#include "../UniqueNames.h"
#include "Model.h"
#include "amp/Dialect/Precision.h"
#include "llvm/ADT/StringSet.h"

#include <nlohmann/json.hpp>

using namespace mlir;

namespace amp::torch {

static constexpr int kPositional = 1, kKeyword = 2;

namespace {
/// The edits, by what they apply to.
struct EditIndex {
  EditIndex(const Model &model, const Edits &edits);

  ValueId follow(std::optional<NodeId> owner, unsigned operand,
                 ValueId source) const {
    return owner ? rewires.lookup_or({*owner, operand}, source) : source;
  }
  Type getElement(ValueId value) const {
    return casts.contains(value) ? casts.at(value).element
                                 : getElementType(edits.types[value]);
  }
  ValueId skipCasts(ValueId value) const {
    while (casts.contains(value))
      value = casts.at(value).input;
    return value;
  }

  const Edits &edits;
  bool isLive;
  DenseMap<std::pair<NodeId, unsigned>, ValueId> rewires;
  DenseMap<ValueId, Edits::InsertCast> casts;
};

class GraphPatcher {
public:
  GraphPatcher(const EditIndex &index, Graph &graph)
      : index(index), graph(graph), metas((*graph.json)["tensor_values"]) {}

  /// An output of the program keeps its name, though a cast now gives it.
  void reserveOutputNames();
  void run();

private:
  std::string makeName(StringRef stem, Type element);
  void bind(const Variable &variable);
  void renameOutput(Node &node, Variable &variable, const std::string &name);
  ValueId resolve(const Item &item, const Node *reader);
  std::string getName(ValueId value, const Node *reader);
  bool promotesAnyway(Node &node, const Item &item, ValueId value) const;
  void stateType(Node &node, bool inputChanged);
  void patch(Node &node);

  const EditIndex &index;
  Graph &graph;
  Json &metas;
  Json nodes = Json::array();
  llvm::StringSet<> taken;
  DenseMap<ValueId, std::string> names, reserved;
  DenseSet<const Variable *> displaced;
  /// The source's own casts, by what they convert and to which type.
  DenseMap<std::pair<ValueId, Type>, Node *> dropped;
};
} // namespace

/// A weight that is also needed in another type is cast, not stored twice.
EditIndex::EditIndex(const Model &model, const Edits &edits)
    : edits(edits), isLive(model.program.isLive) {
  for (const Edits::Rewire &rewire : edits.rewires)
    rewires[{rewire.node, rewire.operand}] = rewire.value;
  for (const Edits::InsertCast &cast : edits.casts)
    casts[cast.result] = cast;
  llvm::StringMap<ValueId> weights;
  for (const Variable *input : llvm::make_second_range(model.constants))
    weights[model.program.inputs.at(input->name).key] = input->id;
  for (const Edits::InsertConstant &copy : edits.constants)
    if (weights.contains(copy.original))
      casts[copy.result] = {copy.result, weights[copy.original],
                            copy.elements.getElementType()};
}

static Json makeTensor(const std::string &name) {
  return {{"as_tensor", {{"name", name}}}};
}

static Json makeDtype(Type element) {
  return {{"as_scalar_type", exportElement(element)}};
}

static void setArgument(Json &node, const char *name, Json value) {
  for (Json &input : node["inputs"])
    if (input["name"] == name) {
      input["arg"] = std::move(value);
      return;
    }
  node["inputs"].push_back(
      {{"name", name}, {"arg", std::move(value)}, {"kind", kKeyword}});
}

std::string GraphPatcher::makeName(StringRef stem, Type element) {
  return makeUnique(taken, llvm::formatv("{0}_{1}", stem, element),
                    /*first=*/1);
}

void GraphPatcher::bind(const Variable &variable) {
  if (!variable.isTensor || variable.id == kNoValue)
    return;
  names.try_emplace(variable.id, variable.name);
  if (int64_t dtype = exportElement(index.getElement(variable.id));
      index.getElement(variable.id) != variable.element)
    metas[variable.name]["dtype"] = dtype;
}

void GraphPatcher::reserveOutputNames() {
  for (const Item &item : graph.outputs) {
    if (!item.isTensor() || llvm::is_contained(graph.inputs, item.variable))
      continue;
    ValueId value =
        index.follow(item.use.ownerId, item.use.operand, item.use.sourceId);
    if (item.use.barrierId && !index.casts.contains(value))
      value = index.follow(item.use.barrierId, 0, item.variable->id);
    if (index.casts.contains(value) && !displaced.contains(item.variable) &&
        reserved.try_emplace(value, item.variable->name).second)
      displaced.insert(item.variable);
  }
}

static void replaceName(Json &json, const std::string &from,
                        const std::string &to) {
  if (json.is_object() && json.value("name", Json()) == from)
    json["name"] = to;
  else if (json.is_structured())
    for (Json &inner : json)
      replaceName(inner, from, to);
}

void GraphPatcher::renameOutput(Node &node, Variable &variable,
                                const std::string &name) {
  Json &json = *node.json;
  if (node.outputs.size() == 1) {
    json["metadata"]["amp_name"] = node.name.substr(node.name.rfind('/') + 1);
    if (json.value("name", Json()) == variable.name)
      json["name"] = name;
  }
  replaceName(json["outputs"], variable.name, name);
  metas[name] = metas[variable.name];
  variable.name = name;
}

std::string GraphPatcher::getName(ValueId value, const Node *reader) {
  if (names.contains(value))
    return names[value];
  if (!index.casts.contains(value))
    throw Malformed("amp-opt lost track of a value while patching it");
  const Edits::InsertCast &cast = index.casts.at(value);
  std::string input = getName(cast.input, reader);
  const Node *original =
      index.isLive ? nullptr : dropped.lookup({cast.input, cast.element});
  std::string name = reserved.lookup(value);
  if (name.empty())
    name = original && !displaced.contains(original->outputs[0])
               ? original->outputs[0]->name
               : makeName(input, cast.element);
  Json metadata = Json::object();
  if (const Node *model = original ? original : reader)
    for (StringRef key : {"amp_backward", "nn_module_stack", "stack_trace"})
      if (auto found = model->metadata.find(key);
          found != model->metadata.end() &&
          (!found->second.empty() || key == "amp_backward"))
        metadata[key.str()] = found->second;
  nodes.push_back(
      {{"target", "torch.ops.aten.to.dtype"},
       {"inputs",
        {{{"name", "self"}, {"arg", makeTensor(input)}, {"kind", kPositional}},
         {{"name", "dtype"},
          {"arg", makeDtype(cast.element)},
          {"kind", kPositional}}}},
       {"outputs", Json::array({makeTensor(name)})},
       {"metadata", std::move(metadata)},
       {"is_hop_single_tensor_return", nullptr},
       {"name", name}});
  Json meta = metas[input];
  meta["dtype"] = exportElement(cast.element);
  if (meta.contains("storage_offset"))
    meta["storage_offset"] = {{"as_int", 0}};
  metas[name] = std::move(meta);
  return names[value] = name;
}

/// What is read behind a barrier has the name of the barrier's operand.
ValueId GraphPatcher::resolve(const Item &item, const Node *reader) {
  const Use &use = item.use;
  if (use.barrierId) {
    std::string name =
        getName(index.follow(use.barrierId, 0, item.variable->id), reader);
    names[use.sourceId] = name;
  }
  return index.follow(use.ownerId, use.operand, use.sourceId);
}

/// Whether PyTorch's own promotion does what a cast would.
bool GraphPatcher::promotesAnyway(Node &node, const Item &item,
                                  ValueId value) const {
  if (!item.use.promotes || !index.casts.contains(value) ||
      (node.isInPlace && item.variable == node.getSelf()))
    return false;
  Type from = index.getElement(index.casts.at(value).input),
       to = index.getElement(value);
  bool isInteger = !toFloatSet(from);
  if (!isInteger && !(isLow(from) && to.isF32()))
    return false;
  bool readsFloat = false;
  for (const Item *other : node.getTensors()) {
    ValueId given = index.follow(other->use.ownerId, other->use.operand,
                                 other->use.sourceId);
    Type own = index.getElement(index.skipCasts(given));
    readsFloat |= toFloatSet(own) != 0;
    // A cast that narrows is always written.
    bool hasType = index.getElement(given) == to &&
                   (own == to || (toFloatSet(own) && isLow(to)));
    if (other != &item && other->use.promotes && hasType &&
        (isInteger || other->variable->sizes != Ints()))
      return true;
  }
  return !readsFloat && to.isF32() && node.outputs.size() == 1 &&
         node.outputs[0] && node.outputs[0]->element == to;
}

void GraphPatcher::stateType(Node &node, bool inputChanged) {
  Variable *result = node.outputs.empty() ? nullptr : node.outputs[0];
  Type element;
  if (node.statesType && result && result->id != kNoValue)
    element = index.getElement(result->id);
  else if (isAssertion(node) && node.getSelf() && node.findItem("dtype") &&
           inputChanged)
    element = index.getElement(node.arguments[0].items[0].use.sourceId);
  if (!element || !(inputChanged || element != result->element))
    return;
  Json &json = *node.json;
  if (node.find("other")) {
    json["target"] = "torch.ops.aten.to.dtype";
    json["inputs"][node.find("other") - node.arguments.data()]["name"] =
        "dtype";
  }
  setArgument(json, node.find("input_dtype") ? "input_dtype" : "dtype",
              makeDtype(element));
  // Between equal types these would give their input itself.
  if (node.mustCopy && (node.base == "to" || node.base == "type_as"))
    setArgument(json, "copy", {{"as_bool", true}});
}

void GraphPatcher::patch(Node &node) {
  bool inputChanged = false;
  for (Item *item : node.getTensors()) {
    if (item->use.sourceId == kNoValue)
      continue;
    ValueId value = resolve(*item, &node);
    if (promotesAnyway(node, *item, value))
      value = index.casts.at(value).input;
    *item->name = getName(value, &node);
    inputChanged |= index.getElement(value) != item->variable->element;
  }
  stateType(node, inputChanged);
  for (auto &inner : node.graphs)
    if (node.isOpen)
      GraphPatcher(index, *inner).run();
  for (Variable *output : node.outputs) {
    if (output && displaced.contains(output))
      renameOutput(node, *output,
                   makeName(output->name, index.getElement(output->id)));
    if (output)
      bind(*output);
  }
  nodes.push_back(std::move(*node.json));
}

void GraphPatcher::run() {
  for (const Variable &variable : graph.variables)
    taken.insert(variable.name);
  for (Node &node : graph.nodes) {
    taken.insert(node.name.substr(node.name.rfind('/') + 1));
    if (node.isCast) {
      dropped.try_emplace({node.outputs[0]->id, node.outputs[0]->element},
                          &node);
      metas.erase(node.outputs[0]->name);
    }
  }
  for (const Variable *input : graph.inputs)
    if (input)
      bind(*input);
  const Node *last = nullptr;
  for (Node &node : graph.nodes) {
    if (node.isCast)
      resolve(node.arguments[0].items[0], &node);
    else
      patch(node);
    last = &node;
  }
  for (Item &item : graph.outputs)
    if (item.isTensor())
      *item.name = getName(resolve(item, last), last);
  (*graph.json)["nodes"] = std::move(nodes);
}

static void convertWeights(Model &model, const Edits &edits) {
  std::map<std::string, ElementsAttr> converted;
  for (const Edits::ConvertConstant &conversion : edits.conversions)
    if (const Variable *input = model.constants.lookup(conversion.node))
      converted[model.program.inputs.at(input->name).key] = conversion.elements;
  model.weights.convert(converted);
  // One that nothing reads has followed those that it shares a file with.
  for (const Variable *input : model.program.graph.inputs)
    if (input && input->isTensor && input->id == kNoValue)
      if (auto dtype = model.weights.getDtype(
              model.program.inputs.lookup(input->name).key))
        (*model.program.graph.json)["tensor_values"][input->name]["dtype"] =
            *dtype;
}

/// A write would go to a cast's copy, and a stored tensor has its file's type.
static void refuseRetypedState(const Model &model, const EditIndex &index) {
  DenseSet<const Variable *> constants(
      llvm::from_range, llvm::make_second_range(model.constants));
  for (const Variable *input : model.program.graph.inputs) {
    if (!input || !input->isTensor || input->id == kNoValue ||
        constants.contains(input) ||
        index.getElement(input->id) == input->element)
      continue;
    if (std::string key = model.program.inputs.lookup(input->name).key;
        !key.empty())
      throw Malformed("'" + key +
                      "' is the program's own state, so it keeps its type; "
                      "leave it out of --low-io");
    if (!input->storage->writes.empty())
      throw Malformed("'" + input->name +
                      "' is written in place, so it keeps its type; leave it "
                      "out of --low-io");
  }
}

std::string patchProgram(Model &model, const Edits &edits) {
  Program &program = model.program;
  try {
    convertWeights(model, edits);
    EditIndex index(model, edits);
    GraphPatcher patcher(index, program.graph);
    if (!program.isLive) {
      refuseRetypedState(model, index);
      patcher.reserveOutputNames();
    }
    Json before = (*program.graph.json)["outputs"];
    patcher.run();
    // The signature lists the outputs again, in order.
    if (Json &module = (*program.json)["graph_module"];
        module.contains("signature")) {
      Json &specs = module["signature"]["output_specs"],
           &after = (*program.graph.json)["outputs"];
      for (size_t i = 0; i < std::min(specs.size(), after.size()); ++i)
        if (after[i] != before[i] && after[i].contains("as_tensor"))
          replaceName(specs.at(i), before[i]["as_tensor"]["name"],
                      after[i]["as_tensor"]["name"]);
    }
    return program.json->dump();
  } catch (const Json::exception &problem) {
    throw Malformed(Twine("its models/model.json is malformed: ") +
                    problem.what());
  }
}

} // namespace amp::torch
