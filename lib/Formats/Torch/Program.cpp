#include "Program.h"

#include "llvm/ADT/StringSet.h"

#include <nlohmann/json.hpp>

using namespace mlir;

namespace amp::torch {

static constexpr int64_t kSchemaMajor = 8;
/// Each level of graphs takes seven.
static constexpr int kMostDepth = 7 * (limits::kNesting + 10);

Type importElement(int64_t dtype, MLIRContext *context) {
  Builder b(context);
  switch (dtype) {
  case 1:
    return b.getIntegerType(8, /*isSigned=*/false);
  case 2:
  case 3:
  case 4:
  case 5:
    return b.getIntegerType(2U << dtype);
  case 6:
    return b.getF16Type();
  case 7:
    return b.getF32Type();
  case 8:
    return b.getF64Type();
  case 12:
    return b.getI1Type();
  case 13:
    return b.getBF16Type();
  case 28:
    return b.getIntegerType(16, /*isSigned=*/false);
  case 34:
  case 35:
    return b.getIntegerType(32U << (dtype - 34), /*isSigned=*/false);
  default:
    return amp::OpaqueType::get(context, "dtype " + std::to_string(dtype));
  }
}

int64_t exportElement(Type element) {
  static constexpr int64_t kLastDtype = 35;
  for (int64_t dtype = 1; dtype <= kLastDtype; ++dtype)
    if (importElement(dtype, element.getContext()) == element)
      return dtype;
  return 0;
}

/// Copying and printing JSON recurse.
static bool isTooDeep(StringRef text) {
  int depth = 0;
  bool inString = false;
  for (size_t i = 0; i < text.size() && depth <= kMostDepth; ++i) {
    char letter = text[i];
    if (letter == '"')
      inString = !inString;
    else if (inString)
      i += letter == '\\';
    else
      depth +=
          (letter == '[' || letter == '{') - (letter == ']' || letter == '}');
  }
  return depth > kMostDepth;
}

/// Without the library's "[json.exception.type_error.302] ".
static StringRef getCause(const Json::exception &problem) {
  return StringRef(problem.what()).split("] ").second;
}

Json parseJson(StringRef text, StringRef entry) {
  if (isTooDeep(text))
    throw Malformed("its entry '" + entry + "' nests over " +
                    Twine(kMostDepth) + " levels deep");
  try {
    return Json::parse(text.begin(), text.end());
  } catch (const Json::exception &problem) {
    throw Malformed("its entry '" + entry +
                    "' is not JSON: " + getCause(problem).take_front(200));
  }
}

Argument *Node::find(StringRef wanted) {
  auto found = llvm::find_if(
      arguments, [&](const Argument &each) { return each.name == wanted; });
  return found == arguments.end() ? nullptr : &*found;
}

Item *Node::findItem(StringRef wanted) {
  Argument *argument = find(wanted);
  return argument && !argument->items.empty() &&
                 argument->items[0].kind != Item::Kind::None
             ? argument->items.data()
             : nullptr;
}

Variable *Node::getSelf() const {
  return !arguments.empty() && arguments[0].items.size() == 1 &&
                 arguments[0].items[0].isTensor()
             ? arguments[0].items[0].variable
             : nullptr;
}

SmallVector<Item *> Node::getTensors() {
  SmallVector<Item *> tensors;
  for (Argument &argument : arguments)
    for (Item &item : argument.items)
      if (item.isTensor())
        tensors.push_back(&item);
  return tensors;
}

static Json &getList(Json &json) {
  if (!json.is_array())
    throw Malformed(Twine("a list is expected where there is a ") +
                    json.type_name());
  return json;
}

/// A union is an object with one key.
static std::pair<std::string, Json *> getChoice(Json &json) {
  if (!json.is_object() || json.size() != 1)
    throw Malformed("an object with one key is expected");
  return {json.begin().key(), &json.begin().value()};
}

static int64_t readInteger(const Json &json) {
  if (json.is_number_float())
    throw Malformed("an integer is expected where there is " + json.dump());
  return json.get<int64_t>();
}

static double readReal(const Json &json) {
  if (!json.is_string())
    return json.get<double>();
  if (json == "NaN")
    return NAN;
  if (json != "Infinity" && json != "-Infinity")
    throw Malformed("a number is expected where there is a string");
  return json == "Infinity" ? INFINITY : -INFINITY;
}

/// Of SymPy's "Symbol('s7', integer=True)", only the name.
static std::string readSymbol(const Json &size) {
  auto text = size.at("as_expr").at("expr_str").get<std::string>();
  StringRef name = text;
  return name.consume_front("Symbol('") ? name.split('\'').first.str() : text;
}

static bool hasContiguousStrides(const Json &meta, const Variable &variable) {
  auto strides = meta.find("strides");
  if (strides == meta.end() || !strides->is_array() ||
      strides->size() != variable.sizes->size())
    return false;
  double step = 1;
  for (size_t axis = strides->size(); axis-- > 0;) {
    int64_t size = (*variable.sizes)[axis];
    if (size != 1 &&
        (step < 0 || (*strides)[axis].value("as_int", -1.0) != step))
      return false;
    step *= size < 0 ? -1 : static_cast<double>(size);
  }
  return true;
}

static void readTensor(const Json &meta, Variable &variable,
                       MLIRContext *context) {
  static constexpr int kStrided = 7;
  variable.isTensor = true;
  variable.element = meta.value("layout", Json(kStrided)) == kStrided
                         ? importElement(readInteger(meta.at("dtype")), context)
                         : amp::OpaqueType::get(context, "sparse");
  if (auto device = meta.find("device"); device != meta.end())
    variable.device = device->at("type").get<std::string>() + ":" +
                      device->value("index", Json()).dump();
  const Json &sizes = meta.at("sizes");
  if (sizes.is_null())
    return;
  Ints &read = variable.sizes.emplace();
  for (const Json &size : sizes) {
    bool isStatic = size.contains("as_int");
    read.push_back(isStatic ? readInteger(size["as_int"])
                            : ShapedType::kDynamic);
    variable.symbols.push_back(isStatic ? "" : readSymbol(size));
    if (isStatic && read.back() < 0)
      throw Malformed("'" + variable.name + "' has a negative size");
  }
  if (std::string excess = limits::findExcess(read); !excess.empty())
    throw Malformed("'" + variable.name + "' " + excess);
  variable.isContiguous = hasContiguousStrides(meta, variable);
}

/// Counts nodes and inputs, and the levels of graphs, before any is read.
static void checkLimits(const Json &program) {
  int64_t count = 0;
  SmallVector<std::pair<const Json *, int>> pending = {{&program, 0}};
  while (!pending.empty()) {
    auto [graph, depth] = pending.pop_back_val();
    if (depth > limits::kNesting)
      throw Malformed("its graphs nest over the limit of " +
                      Twine(limits::kNesting) + " levels");
    for (const char *key : {"inputs", "nodes"})
      count += graph->contains(key) ? std::ssize((*graph)[key]) : 0;
    if (count > limits::kNodes)
      throw Malformed("it is over the limit of " + Twine(limits::kNodes) +
                      " nodes and inputs");
    static const Json::json_pointer kInner("/arg/as_graph/graph");
    if (graph->contains("nodes"))
      for (const Json &node : (*graph)["nodes"])
        if (node.contains("inputs"))
          for (const Json &input : node["inputs"])
            if (input.contains(kInner))
              pending.emplace_back(&input[kInner], depth + 1);
  }
}

static void readTarget(StringRef target, Node &node) {
  if (target.consume_front("torch.ops.") && target.count('.') == 2) {
    node.overload = target.rsplit('.').second;
    target = target.rsplit('.').first;
  }
  node.op = target;
  StringRef name = target.rsplit('.').second;
  // As "__iand__" is of "__and__".
  bool isAugmented = name.starts_with("__i") && name != "__invert__";
  node.isInPlace =
      !node.overload.empty() &&
      (isAugmented || (name.ends_with("_") && !name.ends_with("__")));
  if (target.starts_with("aten."))
    node.base = isAugmented      ? ("__" + name.drop_front(3)).str()
                : node.isInPlace ? name.drop_back().str()
                                 : name.str();
  else if (llvm::is_contained<ArrayRef<StringRef>>(
               {"_operator", "math", "prims", "torch"},
               target.split('.').first))
    node.base = target;
  // It follows every torch.tensor(), and writes no element.
  node.isInPlace &= node.base != "detach";
}

/// The stack is "key,path,class;key,path,class", outermost first.
static StringRef getModulePath(StringRef stack) {
  StringRef last = stack.drop_front(stack.rfind(';') + 1);
  StringRef path = last.split(',').second.split(',').first;
  return path.starts_with("_empty_nn_module_stack") ? "" : path;
}

namespace {
class GraphReader {
public:
  GraphReader(Graph &graph, MLIRContext *context)
      : graph(graph), context(context) {}
  void read(Json &json);

private:
  Variable *define(StringRef kind, const Json &name);
  void readOutputs(Json &json, SmallVectorImpl<Variable *> &outputs);
  void readItems(const std::string &kind, Json &json,
                 SmallVectorImpl<Item> &items, Node *node);
  void readItems(Json &json, SmallVectorImpl<Item> &items, Node *node) {
    auto [kind, value] = getChoice(json);
    readItems(kind, *value, items, node);
  }
  void readNode(Json &json, Node &node);

  Graph &graph;
  MLIRContext *context;
  llvm::StringMap<Variable *> byName;
};
} // namespace

Variable *GraphReader::define(StringRef kind, const Json &name) {
  Variable &variable = graph.variables.emplace_back(name.get<std::string>());
  if (!byName.try_emplace(variable.name, &variable).second)
    throw Malformed("'" + variable.name + "' is defined twice");
  if (kind == "as_tensor") {
    const Json &all = graph.json->at("tensor_values");
    if (!all.contains(variable.name))
      throw Malformed("'" + variable.name + "' is not in tensor_values");
    readTensor(all[variable.name], variable, context);
    return &variable;
  }
  Builder b(context);
  variable.sizes.emplace();
  variable.element = kind == "as_sym_int"    ? b.getI64Type()
                     : kind == "as_sym_bool" ? b.getI1Type()
                                             : Type(b.getF64Type());
  if (auto all = graph.json->find("sym_int_values");
      all != graph.json->end() && all->contains(variable.name) &&
      (*all)[variable.name].contains("as_expr"))
    variable.symbols.push_back(readSymbol((*all)[variable.name]));
  return &variable;
}

void GraphReader::readOutputs(Json &json,
                              SmallVectorImpl<Variable *> &outputs) {
  auto [kind, value] = getChoice(json);
  if (kind == "as_tensor") {
    outputs.push_back(define(kind, value->at("name")));
  } else if (kind == "as_tensors") {
    for (const Json &each : getList(*value))
      outputs.push_back(define("as_tensor", each.at("name")));
  } else if (kind == "as_optional_tensors") {
    for (Json &each : getList(*value))
      readOutputs(each, outputs);
  } else if (kind.starts_with("as_sym_") && kind.ends_with('s')) {
    kind.pop_back();
    for (const Json &each : getList(*value))
      outputs.push_back(each.contains("as_name") ? define(kind, each["as_name"])
                                                 : nullptr);
  } else {
    outputs.push_back(kind.starts_with("as_sym_") && value->contains("as_name")
                          ? define(kind, (*value)["as_name"])
                          : nullptr);
  }
}

void GraphReader::readItems(const std::string &kind, Json &json,
                            SmallVectorImpl<Item> &items, Node *node) {
  using Kind = Item::Kind;
  if (kind == "as_tensor" || kind == "as_name") {
    Json &name = kind == "as_name" ? json : json.at("name");
    Variable *variable = byName.lookup(name.get<std::string>());
    if (!variable)
      throw Malformed("it reads '" + name.get<std::string>() +
                      "', which nothing before it defines");
    variable->isRead = true;
    items.push_back(
        {.kind = Kind::Variable, .variable = variable, .name = &name});
  } else if (kind == "as_none") {
    items.push_back({Kind::None});
  } else if (kind == "as_int" || kind == "as_scalar_type" ||
             kind == "as_memory_format" || kind == "as_layout") {
    items.push_back({Kind::Int, readInteger(json), json.get<double>()});
  } else if (kind == "as_bool") {
    items.push_back(
        {Kind::Bool, json.get<bool>(), json.get<bool>() ? 1.0 : 0.0});
  } else if (kind == "as_float") {
    items.push_back({Kind::Real, 0, readReal(json)});
  } else if (kind == "as_string") {
    items.push_back({.kind = Kind::Text, .text = json.get<std::string>()});
  } else if (kind == "as_graph" && node) {
    GraphReader(*node->graphs.emplace_back(std::make_unique<Graph>()), context)
        .read(json.at("graph"));
    items.emplace_back();
  } else if (kind == "as_nested_tensors" || kind == "as_string_to_argument") {
    for (Json &each : json)
      kind == "as_nested_tensors" ? readItems("as_tensors", each, items, node)
                                  : readItems(each, items, node);
  } else if (kind.ends_with('s') && !kind.ends_with("lists")) {
    for (Json &each : getList(json))
      readItems(kind.substr(0, kind.size() - 1), each, items, node);
  } else if (kind.starts_with("as_sym_") || kind == "as_optional_tensor") {
    readItems(json, items, node);
  } else {
    items.emplace_back();
  }
}

void GraphReader::readNode(Json &json, Node &node) {
  node.json = &json;
  readTarget(json.at("target").get<std::string>(), node);
  if (const Json &name = json.value("name", Json()); name.is_string())
    node.name = name;
  if (auto metadata = json.find("metadata"); metadata != json.end())
    for (const auto &[key, value] : metadata->get_ref<Json::object_t &>())
      node.metadata[key] = value.get<std::string>();
  for (Json &input : getList(json.at("inputs")))
    readItems(input.at("arg"),
              node.arguments.emplace_back(input.at("name")).items, &node);
  for (Json &output : getList(json.at("outputs")))
    readOutputs(output, node.outputs);

  // A node keeps its name when a cast takes over that of its result.
  if (node.metadata.contains("amp_name"))
    node.name = node.metadata["amp_name"];
  else if (node.name.empty())
    node.name = node.outputs.empty() || !node.outputs[0]
                    ? node.op
                    : node.outputs[0]->name;
}

void GraphReader::read(Json &json) {
  graph.json = &json;
  std::string place = "an input";
  try {
    SmallVector<Variable *> inputs;
    for (Json &input : getList(json.at("inputs")))
      readOutputs(input, inputs);
    graph.inputs.assign(inputs.begin(), inputs.end());
    place = "a graph";
    for (Json &each : getList(json.at("nodes"))) {
      place = "node " + std::to_string(graph.nodes.size());
      if (each.contains("name") && each["name"].is_string())
        place = "node '" + each["name"].get<std::string>() + "'";
      readNode(each, graph.nodes.emplace_back());
    }
    place = "an output";
    SmallVector<Item> outputs;
    for (Json &output : getList(json.at("outputs")))
      readItems(output, outputs, nullptr);
    graph.outputs.assign(outputs.begin(), outputs.end());
  } catch (const Json::exception &problem) {
    throw Malformed(place + " is malformed: " + getCause(problem));
  } catch (const Malformed &problem) {
    throw Malformed(place + " is malformed: " + problem.what());
  }

  llvm::StringMap<std::string> paths;
  for (Node &node : graph.nodes) {
    std::string own = node.name;
    if (StringRef path = getModulePath(node.metadata["nn_module_stack"]);
        !path.empty())
      node.name = (path + "/" + own).str();
    paths[own] = node.name;
    if (auto forward = node.metadata.find("amp_backward");
        forward != node.metadata.end())
      forward->second = paths.lookup(forward->second);
  }
}

static void readSignature(Json &signature, llvm::StringMap<InputSpec> &inputs) {
  for (Json &spec : getList(signature.at("input_specs"))) {
    auto [kind, fields] = getChoice(spec);
    if (kind == "parameter" || kind == "buffer" || kind == "tensor_constant")
      inputs[fields->at("arg").at("name").get<std::string>()].key =
          fields->at(kind + "_name");
  }
  llvm::StringSet<> updated;
  for (Json &spec : getList(signature.at("output_specs"))) {
    auto [kind, fields] = getChoice(spec);
    if (kind == "buffer_mutation" || kind == "parameter_mutation")
      updated.insert(fields->at(kind.substr(0, kind.find('_')) + "_name")
                         .get<std::string>());
  }
  for (auto &input : inputs)
    input.second.isUpdated = updated.contains(input.second.key);
}

Program::Program(StringRef text, MLIRContext *context)
    : json(std::make_unique<Json>(parseJson(text, "models/model.json"))) {
  try {
    if (auto major = readInteger(json->at("schema_version").at("major"));
        major != kSchemaMajor)
      throw Malformed("its schema has the major version " + Twine(major) +
                      ", and amp-opt reads " + Twine(kSchemaMajor));
    Json &module = json->at("graph_module");
    checkLimits(module.at("graph"));
    GraphReader(graph, context).read(module.at("graph"));
    if (module.contains("signature"))
      readSignature(module["signature"], inputs);
    isLive = json->contains("amp_inputs") || !module.contains("signature");
    Json described = json->value("amp_inputs", Json::object());
    for (const auto &[name, facts] : described.items()) {
      InputSpec &spec = inputs[name];
      spec.role = facts.value("role", "");
      spec.name = facts.value("name", "");
      for (const Json &number : facts.value("example", Json::array()))
        spec.example.push_back(readReal(number));
    }
  } catch (const Json::exception &problem) {
    throw Malformed("its models/model.json is malformed: " + getCause(problem));
  }
}

Program::~Program() = default;

} // namespace amp::torch
