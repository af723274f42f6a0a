// Applies edits to the parsed message, and leaves all else in it as it is.

#include "Convert.h"
#include "Graphs.h"
#include "Model.h"
#include "amp/Dialect/Constants.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/Support/xxhash.h"

using namespace mlir;
using namespace amp;
using namespace amp::onnx_format;
using onnx::GraphProto;
using onnx::NodeProto;

namespace {
/// The names that are taken, as hashes. Two that clash only cost a number.
class NameSet {
public:
  explicit NameSet(size_t count) : hashes(count) {}
  auto insert(StringRef name) {
    return hashes.insert(llvm::xxh3_64bits(name) >> 1);
  }

private:
  DenseSet<uint64_t> hashes;
};

class Patcher {
public:
  Patcher(Model &model, const Edits &edits, TensorWriter &tensors)
      : model(model), edits(edits), tensors(tensors),
        main(model.proto->mutable_graph()), sourceCount(model.values.size()),
        valueNames(edits.valueCount), nodeNames(model.nodes.size()) {}

  void run();

private:
  struct State {
    std::string name;
    bool removed = false, used = false, isOutput = false;
    /// For an inserted cast.
    ValueId castOf = kNoValue;
    SmallVector<ValueId, 1> casts;
  };

  void applyEdits();
  void storeConstants();
  void collectNames();
  std::string makeName(StringRef base, Type element);
  void nameOutputs(NodeRecord &outputs);
  void nameInsertedValues();
  void updateAnnotations(GraphProto &graph, ArrayRef<ValueId> defined);
  void dropCapturedAnnotations();
  void updateNode(NodeRecord &record);
  void updateOutputs(NodeRecord &outputs);
  NodeProto &addNode(GraphProto &graph, StringRef kind,
                     const std::string &result);
  void addCast(GraphProto &graph, ValueId input, Type to,
               const std::string &result);
  void addCastsOf(ValueId value);
  void addConstants();

  Model &model;
  const Edits &edits;
  TensorWriter &tensors;
  GraphProto *main;
  ValueId sourceCount;
  std::vector<State> states;
  std::vector<bool> removedNodes;
  NameSet valueNames, nodeNames;
  DenseMap<ValueId, onnx::TensorProto> copies;
  /// The names of removed values.
  DenseSet<std::pair<GraphProto *, StringRef>> freedNames;
};
} // namespace

static onnx::AttributeProto &
setAttribute(NodeProto &node, StringRef name,
             onnx::AttributeProto::AttributeType type) {
  auto *attribute =
      const_cast<onnx::AttributeProto *>(findAttribute(node, name));
  if (!attribute)
    (attribute = node.add_attribute())->set_name(name.str());
  attribute->set_type(type);
  return *attribute;
}

static onnx::TensorProto &getValue(NodeProto &node) {
  if (!findAttribute(node, "value"))
    node.clear_attribute(); // value_float and the like can only hold f32.
  return *setAttribute(node, "value", onnx::AttributeProto::TENSOR).mutable_t();
}

void Patcher::applyEdits() {
  states.resize(edits.valueCount);
  model.values.resize(edits.valueCount);
  removedNodes.resize(model.nodes.size());
  for (auto [state, value] : llvm::zip(states, model.values))
    state.name = value.name;
  for (NodeId id : edits.removals) {
    removedNodes[id] = true;
    for (ValueId result : model.nodes[id].results)
      if (result != kNoValue) {
        states[result].removed = true;
        freedNames.insert(
            {model.values[result].graph, model.values[result].name});
      }
  }
  for (auto [id, element] : edits.retypes) {
    ValueRecord &value = model.values[id];
    value.element = element;
    NodeProto *node =
        value.definer ? model.nodes[*value.definer].node : nullptr;
    if (node &&
        (node->op_type() == "Cast" || node->op_type() == "SequenceEmpty"))
      setAttribute(*node, node->op_type() == "Cast" ? "to" : "dtype",
                   onnx::AttributeProto::INT)
          .set_i(exportElement(element));
  }
  for (auto [id, operand, value] : edits.rewires)
    model.nodes[id].operands[operand] = value;
  for (const auto &constant : edits.constants)
    model.values[constant.result] = {"", main,
                                     constant.elements.getElementType()};
  for (auto [result, input, element] : edits.casts) {
    model.values[result] = {"", model.values[input].graph, element};
    states[result].castOf = input;
    states[input].casts.push_back(result);
  }

  // Operands that stand for attributes are not written, nor is what only they
  // use.
  for (auto [record, removed] : llvm::zip(model.nodes, removedNodes)) {
    if (record.node)
      record.operands.truncate(record.node->input_size() +
                               record.captures.size());
    for (ValueId id : record.operands)
      for (; !removed && id != kNoValue; id = states[id].castOf)
        states[id].used = true;
  }
}

/// A conversion may read its source only now, and then frees it. So the copies
/// come first.
void Patcher::storeConstants() {
  for (const auto &[result, elements, original] : edits.constants)
    if (states[result].used)
      tensors.store(elements, copies[result]);
  for (auto [id, elements] : edits.conversions) {
    NodeRecord &record = model.nodes[id];
    tensors.store(elements, record.initializer ? *record.initializer
                                               : getValue(*record.node));
  }
  llvm::StringMap<ElementsAttr> defaults;
  for (auto [id, elements] : edits.defaults)
    defaults[model.values[id].name] = elements;
  for (onnx::TensorProto &tensor : *main->mutable_initializer())
    if (ElementsAttr elements = defaults.lookup(tensor.name()))
      tensors.store(elements, tensor);
}

void Patcher::collectNames() {
  // Graphs inside foreign nodes have no records, but their names count too.
  forEachGraph(*main, [&](GraphProto &graph) {
    for (const auto &info : llvm::concat<const onnx::ValueInfoProto>(
             graph.input(), graph.value_info()))
      valueNames.insert(info.name());
    for (const auto &tensor : graph.initializer())
      valueNames.insert(tensor.name());
    for (const NodeProto &node : graph.node()) {
      for (const std::string &output : node.output())
        valueNames.insert(output);
      nodeNames.insert(node.name());
    }
  });
  for (const State &state : states)
    valueNames.insert(state.name);
}

std::string Patcher::makeName(StringRef base, Type element) {
  return makeUnique(valueNames, llvm::formatv("{0}_{1}", base, element));
}

/// The model's outputs keep their names, so these pass to whichever values now
/// fill those places.
void Patcher::nameOutputs(NodeRecord &outputs) {
  llvm::StringSet<> moved;
  for (auto [info, id] : llvm::zip(main->output(), outputs.operands)) {
    if (states[id].name == info.name())
      states[id].isOutput = true;
    else
      moved.insert(info.name());
  }
  for (auto [state, value] : llvm::zip(states, model.values))
    if (value.graph == main && value.definer && !state.removed &&
        moved.contains(state.name))
      state.name = makeName(state.name, value.element);
  for (auto [info, id] : llvm::zip(main->output(), outputs.operands)) {
    State &state = states[id];
    std::optional<NodeId> definer = model.values[id].definer;
    bool isNode = definer ? model.nodes[*definer].node != nullptr
                          : state.castOf != kNoValue;
    if (isNode && !state.isOutput && moved.erase(info.name())) {
      state.name = info.name();
      state.isOutput = true;
    }
  }
}

void Patcher::nameInsertedValues() {
  for (const auto &[result, elements, original] : edits.constants)
    if (states[result].used)
      states[result].name = makeName(original, elements.getElementType());
  for (auto [result, input, element] : edits.casts)
    if (states[result].used && states[result].name.empty())
      states[result].name = makeName(states[input].name, element);
}

void Patcher::updateAnnotations(GraphProto &graph, ArrayRef<ValueId> defined) {
  llvm::StringMap<ValueId> ids;
  for (const auto &info : llvm::concat<const onnx::ValueInfoProto>(
           graph.input(), graph.value_info()))
    ids[info.name()] = kNoValue;
  for (ValueId id : defined)
    if (auto found = ids.find(model.values[id].name); found != ids.end())
      found->second = id;
  for (auto *infos : {graph.mutable_input(), graph.mutable_value_info()})
    eraseIf(*infos, [&](onnx::ValueInfoProto &info) {
      auto found = ids.find(info.name());
      if (found->second == kNoValue)
        return false;
      info.set_name(states[found->second].name);
      annotate(info, model.values[found->second].element);
      Type type = edits.types[found->second];
      if (isa_and_present<RankedTensorType>(type) &&
          infos != graph.mutable_input() && info.type().has_tensor_type() &&
          failed(verifyCompatibleShape(type,
                                       importType(info.type(), model.context))))
        info.mutable_type()->mutable_tensor_type()->clear_shape();
      return states[found->second].removed;
    });
}

/// A subgraph may annotate an outer value, whose type has now changed.
void Patcher::dropCapturedAnnotations() {
  llvm::StringSet<> retyped;
  forEachGraph(*main, [&](GraphProto &graph) {
    if (&graph == main || graph.value_info().empty())
      return;
    if (retyped.empty())
      for (const Edits::Retype &retype : edits.retypes)
        retyped.insert(model.values[retype.value].name);
    llvm::StringSet<> local = getLocalNames(graph);
    eraseIf(*graph.mutable_value_info(), [&](onnx::ValueInfoProto &info) {
      return retyped.contains(info.name()) && !local.contains(info.name());
    });
  });
}

void Patcher::updateNode(NodeRecord &record) {
  NodeProto &node = *record.node;
  for (auto [name, id] : llvm::zip(*node.mutable_input(), record.operands))
    if (id != kNoValue)
      name = states[id].name;
  for (auto [name, id] : llvm::zip(*node.mutable_output(), record.results))
    if (id != kNoValue)
      name = states[id].name;
  if (!record.captures.empty())
    forEachCapture(node, [&](std::string &name) {
      auto index = llvm::find(record.captures, name) - record.captures.begin();
      name = states[record.operands[node.input_size() + index]].name;
    });
}

NodeProto &Patcher::addNode(GraphProto &graph, StringRef kind,
                            const std::string &result) {
  NodeProto &node = *graph.add_node();
  node.set_op_type(kind.str());
  node.set_name(makeUnique(nodeNames, result + "/" + kind.str()));
  node.add_output(result);
  return node;
}

void Patcher::addCast(GraphProto &graph, ValueId input, Type to,
                      const std::string &result) {
  NodeProto &node = addNode(graph, "Cast", result);
  node.add_input(states[input].name);
  setAttribute(node, "to", onnx::AttributeProto::INT).set_i(exportElement(to));
}

void Patcher::addCastsOf(ValueId value) {
  if (value == kNoValue)
    return;
  for (ValueId cast : states[value].casts)
    if (states[cast].used) {
      addCast(*model.values[cast].graph, value, model.values[cast].element,
              states[cast].name);
      addCastsOf(cast);
    }
}

void Patcher::addConstants() {
  for (const auto &[result, elements, original] : edits.constants) {
    if (!states[result].used)
      continue;
    if (model.proto->ir_version() < 4) { // An initializer would be an input.
      getValue(addNode(*main, "Constant", states[result].name)) =
          std::move(copies[result]);
    } else {
      copies[result].set_name(states[result].name);
      *main->add_initializer() = std::move(copies[result]);
    }
    addCastsOf(result);
  }
}

/// An output that cannot simply be its value gets a node of its own: the value
/// has another name, fills another output, or lies outside the subgraph.
void Patcher::updateOutputs(NodeRecord &outputs) {
  GraphProto &graph = *outputs.graph;
  llvm::StringSet<> written;
  for (auto [info, id] : llvm::zip(*graph.mutable_output(), outputs.operands)) {
    const ValueRecord &value = model.values[id];
    const NodeRecord *definer =
        value.definer ? &model.nodes[*value.definer] : nullptr;
    bool isNode =
        definer ? definer->node != nullptr : states[id].castOf != kNoValue;
    annotate(info, value.element);
    if (&graph != main &&
        (info.name() != states[id].name || value.graph != &graph)) {
      if (value.graph == &graph && isNode && !written.contains(states[id].name))
        info.set_name(states[id].name);
      else if (!freedNames.contains({&graph, info.name()}))
        info.set_name(makeName(states[id].name, value.element));
    }
    if (!written.insert(info.name()).second || info.name() == states[id].name)
      continue;
    // Repeating a cast, rather than copying its result, converts to itself.
    ValueId input = definer && isNode && definer->node->op_type() == "Cast"
                        ? definer->operands.front()
                        : states[id].castOf;
    if (input != kNoValue)
      addCast(graph, input, value.element, info.name());
    else
      addNode(graph, "Identity", info.name()).add_input(states[id].name);
  }
}

void Patcher::run() {
  applyEdits();
  storeConstants();
  dropCapturedAnnotations();
  DenseSet<const void *> dropped;
  for (auto [record, removed] : llvm::zip(model.nodes, removedNodes))
    if (removed)
      dropped.insert(record.node ? static_cast<void *>(record.node)
                                 : record.initializer);
  DenseMap<GraphProto *, SmallVector<ValueId>> defined;
  for (ValueId id = 0; id < sourceCount; ++id)
    defined[model.values[id].graph].push_back(id);
  for (auto &[graph, values] : defined) {
    eraseIf(*graph->mutable_node(),
            [&](auto &node) { return dropped.contains(&node); });
    eraseIf(*graph->mutable_initializer(),
            [&](auto &tensor) { return dropped.contains(&tensor); });
  }

  collectNames();
  nameOutputs(model.nodes.back());
  nameInsertedValues();
  for (auto &[graph, values] : defined) {
    updateAnnotations(*graph, values);
    // The nodes come out, undeleted, to go back below with casts between them.
    graph->mutable_node()->UnsafeArenaExtractSubrange(0, graph->node_size(),
                                                      nullptr);
  }
  addConstants();
  for (ValueId id = 0; id < sourceCount; ++id)
    if (!model.values[id].definer)
      addCastsOf(id);
  for (auto [record, removed] : llvm::zip(model.nodes, removedNodes)) {
    if (removed || !record.graph)
      continue;
    if (record.node) {
      updateNode(record);
      record.graph->mutable_node()->UnsafeArenaAddAllocated(record.node);
    } else if (record.initializer && record.results.front() != kNoValue) {
      record.initializer->set_name(states[record.results.front()].name);
    } else if (!record.initializer) {
      updateOutputs(record);
    }
    for (ValueId result : record.results)
      addCastsOf(result);
  }
}

void onnx_format::patch(Model &model, const Edits &edits,
                        TensorWriter &tensors) {
  Patcher(model, edits, tensors).run();
}
