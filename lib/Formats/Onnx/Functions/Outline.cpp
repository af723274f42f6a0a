// Makes a function of an inlined body. The nodes get back the names and the
// attribute references that they had, so a body that no pass has changed gives
// the very function that it came from.

#include "Convert.h"
#include "Functions/Calls.h"
#include "Graphs.h"
#include "amp/Dialect/Constants.h"

using namespace mlir;
using namespace amp;
using namespace amp::onnx_format;
using onnx::AttributeProto;
using onnx::GraphProto;
using onnx::NodeProto;

namespace {
class Outliner {
public:
  Outliner(const InlinedCalls &calls, CallId id, const ElementTypes &elements)
      : calls(calls), call(calls.calls[id]), elements(elements) {}

  OutlinedCall run(GraphProto &body, function_ref<bool(StringRef)> escapes);

private:
  void takeNames();
  void findLocals(NodeProto &node);
  void bindInputs(const NodeProto &node);
  std::string read(const std::string &name, StringRef written);
  std::string define(const std::string &name, const std::string &base);
  void restoreReferences(NodeProto &node, const NodeProto &written);
  void rename(NodeProto &node);
  void rename(GraphProto &graph);
  void retype(onnx::ValueInfoProto &info) const;
  void addOutputs(ArrayRef<std::string> results,
                  function_ref<bool(StringRef)> escapes);

  const InlinedCalls &calls;
  const InlinedCall &call;
  const ElementTypes &elements;
  OutlinedCall result;
  llvm::StringSet<> taken;
  /// The function's name for each value that the body defines, or empty until
  /// it has one.
  llvm::StringMap<std::string> locals;
  /// The graph's name for each of the function's values.
  llvm::StringMap<std::string> actuals;
  /// The places of the function's inputs, by its names and by the graph's.
  llvm::StringMap<int> formals, bound;
};
} // namespace

void Outliner::takeNames() {
  onnx::FunctionProto &function = result.function;
  taken.insert_range(function.input());
  GraphProto holder;
  holder.mutable_node()->Swap(function.mutable_node());
  forEachGraph(holder, [&](GraphProto &graph) {
    taken.insert_range(getLocalNames(graph).keys());
    for (const NodeProto &node : graph.node())
      taken.insert(node.name());
  });
  for (auto [index, name] : llvm::enumerate(function.input()))
    formals[name] = static_cast<int>(index);
  result.inputs.resize(function.input_size());
}

void Outliner::findLocals(NodeProto &node) {
  auto pair = [&](const std::string &name, const std::string &local) {
    if (!name.empty() && !local.empty())
      actuals[locals[name] = local] = name;
  };
  for (const std::string &name : node.output())
    locals.try_emplace(name);
  for (GraphProto *graph : getSubgraphs(node)) {
    for (const auto &name : getLocalNames(*graph))
      locals.try_emplace(name.getKey());
    // The inliner leaves these their names.
    for (const auto &sparse : graph->sparse_initializer())
      pair(sparse.values().name(), sparse.values().name());
  }
  locals.erase("");
  const NodeProto *written = calls.getOrigin(node).node;
  if (!written)
    return;
  for (auto [name, local] : llvm::zip(node.output(), written->output()))
    pair(name, local);
  for (const AttributeProto &was : written->attribute()) {
    const AttributeProto *is = findAttribute(node, was.name());
    if (!is || !is->has_g())
      continue;
    for (auto [value, local] : llvm::zip(is->g().input(), was.g().input()))
      pair(value.name(), local.name());
    if (is->g().initializer_size() == was.g().initializer_size())
      for (auto [value, local] :
           llvm::zip(is->g().initializer(), was.g().initializer()))
        pair(value.name(), local.name());
  }
}

/// An input stands for whatever its first reader now reads, such as a cast.
void Outliner::bindInputs(const NodeProto &node) {
  const NodeProto *written = calls.getOrigin(node).node;
  if (!written)
    return;
  for (auto [name, local] : llvm::zip(node.input(), written->input())) {
    auto formal = formals.find(local);
    if (name.empty() || locals.contains(name) || formal == formals.end() ||
        !result.inputs[formal->second].empty())
      continue;
    result.inputs[formal->second] = actuals[local] = name;
    bound.try_emplace(name, formal->second);
  }
}

/// The function's name for a value. `written` is what stood in its place.
std::string Outliner::read(const std::string &name, StringRef written) {
  if (locals.contains(name))
    return define(name, "value");
  if (formals.contains(written) && result.inputs[formals.at(written)] == name)
    return written.str();
  auto [entry, isNew] = bound.try_emplace(name, result.function.input_size());
  if (isNew) {
    result.function.add_input(
        makeUnique(taken, written.empty() ? "input" : written.str()));
    result.inputs.push_back(name);
  }
  return result.function.input(entry->second);
}

std::string Outliner::define(const std::string &name, const std::string &base) {
  std::string &local = locals[name];
  if (local.empty())
    local = makeUnique(taken, base);
  actuals[local] = name;
  return local;
}

static bool haveSameValue(AttributeProto a, const AttributeProto &b) {
  a.set_name(b.name());
  return a.SerializeAsString() == b.SerializeAsString();
}

void Outliner::restoreReferences(NodeProto &node, const NodeProto &written) {
  auto &attributes = *node.mutable_attribute();
  for (auto [index, was] : llvm::enumerate(written.attribute())) {
    if (was.ref_attr_name().empty())
      continue;
    const AttributeProto *given = call.attributes.lookup(was.ref_attr_name());
    auto is = llvm::find_if(attributes, [&name = was.name()](const auto &each) {
      return each.name() == name;
    });
    if (is != attributes.end()) {
      if (given && haveSameValue(*given, *is))
        *is = was;
    } else if (!given && attributes.size() >= static_cast<int>(index)) {
      *attributes.Add() = was;
      std::rotate(attributes.pointer_begin() + static_cast<int>(index),
                  attributes.pointer_end() - 1, attributes.pointer_end());
    }
  }
}

void Outliner::rename(NodeProto &node) {
  const NodeProto *written = calls.getOrigin(node).node;
  InlinedCalls::unmark(node);
  for (auto [index, name] : llvm::enumerate(*node.mutable_input())) {
    StringRef was;
    if (written && static_cast<int>(index) < written->input_size())
      was = written->input(static_cast<int>(index));
    if (!name.empty())
      name = read(name, was);
    // The caller leaves it out, or the function that is called ignores it.
    else if (written && written->input_size() == node.input_size() &&
             (formals.contains(was) || actuals.contains(was)))
      name = was;
  }
  for (GraphProto *graph : getSubgraphs(node))
    rename(*graph);

  std::string base = node.op_type() + "_output";
  if (const AttributeProto *to = findAttribute(node, "to");
      to && node.input_size() == 1)
    base =
        node.input(0) + "_" +
        StringRef(onnx::TensorProto::DataType_Name(static_cast<int>(to->i())))
            .lower();
  for (std::string &name : *node.mutable_output())
    if (!name.empty())
      name = define(name, base);
  if (written && written->has_name())
    node.set_name(written->name());
  else
    node.clear_name();
  if (written)
    restoreReferences(node, *written);
}

void Outliner::rename(GraphProto &graph) {
  for (onnx::ValueInfoProto &input : *graph.mutable_input())
    input.set_name(define(input.name(), "input"));
  for (onnx::TensorProto &tensor : *graph.mutable_initializer())
    tensor.set_name(define(tensor.name(), "weight"));
  for (NodeProto &node : *graph.mutable_node())
    rename(node);
  for (onnx::ValueInfoProto &output : *graph.mutable_output())
    output.set_name(read(output.name(), ""));
  // The inliner leaves these their names, so patching has passed them by.
  for (onnx::ValueInfoProto &info : *graph.mutable_value_info())
    retype(info);
}

void Outliner::retype(onnx::ValueInfoProto &info) const {
  Type element = elements.lookup(actuals.lookup(info.name()));
  if (toFloatSet(element))
    annotate(info, element);
}

/// `results` are the graph's names for what the body's own nodes give.
void Outliner::addOutputs(ArrayRef<std::string> results,
                          function_ref<bool(StringRef)> escapes) {
  llvm::StringMap<std::string> pending;
  for (const std::string &name : results)
    pending[locals.lookup(name)] = name;
  const NodeProto &site = *call.site.node;
  result.function.clear_output();
  result.site.clear_output();
  auto add = [&](const std::string &local, const std::string &written) {
    std::string name = pending.lookup(local);
    pending.erase(local);
    result.function.add_output(local);
    result.site.add_output(written);
    result.outputs.push_back(!written.empty() || escapes(name) ? name : "");
  };
  // An output is gone if it was a cast that is no longer needed.
  for (auto [index, local] : llvm::enumerate(call.function->output()))
    if (pending.contains(local))
      add(local, static_cast<int>(index) < site.output_size()
                     ? site.output(static_cast<int>(index))
                     : "");
  for (const std::string &name : results)
    if (pending.contains(locals.lookup(name)) && escapes(name))
      add(locals.lookup(name), "");
  // A node has to give something.
  if (llvm::all_of(result.outputs, std::mem_fn(&std::string::empty)) &&
      !results.empty()) {
    if (result.outputs.empty())
      add(locals.lookup(results.back()), "");
    result.outputs.front() = actuals.lookup(result.function.output(0));
  }
}

OutlinedCall Outliner::run(GraphProto &body,
                           function_ref<bool(StringRef)> escapes) {
  result.function = *call.function;
  result.site = *call.site.node;
  takeNames();
  std::vector<std::string> results;
  for (const NodeProto &node : body.node())
    llvm::copy_if(node.output(), std::back_inserter(results),
                  std::not_fn(&std::string::empty));
  forEachNode(*body.mutable_node(), [&](NodeProto &node) { findLocals(node); });
  forEachNode(*body.mutable_node(), [&](NodeProto &node) { bindInputs(node); });
  for (NodeProto &node : *body.mutable_node())
    rename(node);
  sortNodes(body);
  result.function.mutable_node()->Swap(body.mutable_node());
  for (onnx::ValueInfoProto &info : *result.function.mutable_value_info())
    retype(info);
  addOutputs(results, escapes);
  return std::move(result);
}

OutlinedCall onnx_format::outline(const InlinedCalls &calls, CallId id,
                                  GraphProto &body,
                                  const ElementTypes &elements,
                                  function_ref<bool(StringRef)> escapes) {
  return Outliner(calls, id, elements).run(body, escapes);
}
