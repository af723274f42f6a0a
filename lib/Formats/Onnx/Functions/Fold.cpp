// Turns inlined bodies back into calls. A function's inputs have no types, so
// one whose nodes all go low stays as it is, with the casts around its calls.

#include "Functions/Calls.h"
#include "Functions/Functions.h"
#include "Graphs.h"
#include "amp/Formats/OnnxOpset.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/xxhash.h"

using namespace mlir;
using namespace amp;
using namespace amp::onnx_format;
using onnx::FunctionProto;
using onnx::GraphProto;
using onnx::NodeProto;

namespace {
class Folder {
public:
  explicit Folder(Model &model)
      : model(model), calls(*model.calls), main(*model.proto->mutable_graph()),
        isRaised(getOnnxOpset(model) != calls.opset) {}

  void run();

private:
  /// A function whose calls have changed, as some of them now need it.
  struct Variant {
    const FunctionProto *original;
    FunctionProto function;
  };
  using ReadCounts = llvm::StringMap<int>;

  void survey();
  void keepNamedNodes();
  CallId findCommonCall(CallId a, CallId b) const;
  std::vector<CallId> findOwners(GraphProto &graph) const;
  std::string intern(const FunctionProto &original, FunctionProto function);
  NodeProto makeCall(CallId id, OutlinedCall outlined);
  NodeProto foldCall(CallId id, GraphProto &body, ReadCounts &reads);
  void fold(GraphProto &graph);
  void keepUncalled();
  void writeFunctions();
  void dropAddedOpsets();

  Model &model;
  InlinedCalls &calls;
  GraphProto &main;
  bool isRaised;
  ElementTypes elements;
  llvm::StringSet<> valueNames, functionNames;
  /// The values that have gone into functions.
  llvm::StringSet<> hidden;
  std::deque<Variant> variants;
  /// The name to call, by the hash of a function.
  std::map<std::pair<uint64_t, uint64_t>, std::string> names;
  DenseSet<const FunctionProto *> keptOriginals;
};
} // namespace

static void forEachRead(NodeProto &node,
                        function_ref<void(std::string &)> visit) {
  llvm::for_each(*node.mutable_input(), visit);
  forEachCapture(node, visit);
}

static std::pair<uint64_t, uint64_t> hash(const FunctionProto &function) {
  llvm::XXH128_hash_t sum = llvm::xxh3_128bits(
      llvm::arrayRefFromStringRef(function.SerializeAsString()));
  return {sum.low64, sum.high64};
}

void Folder::survey() {
  DenseSet<const NodeProto *> inlined;
  forEachGraph(main, [&](GraphProto &graph) {
    valueNames.insert_range(getLocalNames(graph).keys());
    for (NodeProto &node : *graph.mutable_node())
      if (calls.getOrigin(node).node)
        inlined.insert(&node);
      else if (node.op_type() == "Cast" && node.output_size() == 1 &&
               calls.innerCasts.contains(node.output(0)))
        calls.mark(node, calls.innerCasts.at(node.output(0)));
  });
  // The records of removed nodes point nowhere.
  for (const NodeRecord &record : model.nodes) {
    if (!inlined.contains(record.node))
      continue;
    auto note = [&](const auto &values, ArrayRef<ValueId> ids) {
      for (auto [name, id] : llvm::zip(values, ids))
        if (id != kNoValue && !name.empty())
          elements[name] = model.values[id].element;
    };
    note(record.node->input(), record.operands);
    note(record.node->output(), record.results);
  }
  for (const FunctionProto &function : calls.functions) {
    functionNames.insert(function.name());
    if (!isRaised)
      names[hash(function)] = function.name();
  }
}

/// Saved choices go by the names that inlining gives, which count the calls. If
/// the next inlining may count otherwise, the nodes that they name stay in the
/// graph.
void Folder::keepNamedNodes() {
  if (!model.keepsLabels)
    return;
  llvm::StringSet<> quoted;
  for (const auto &entry : model.proto->metadata_props())
    if (StringRef(entry.key()).starts_with("amp."))
      quoted.insert_range(llvm::split(entry.value(), '"'));
  bool mayDiffer = calls.hasDefaults;
  std::vector<bool> isRestored(calls.calls.size());
  std::vector<CallId> named;
  forEachNode(*main.mutable_node(), [&](NodeProto &node) {
    NodeOrigin origin = calls.getOrigin(node);
    for (CallId id = origin.call; id != kNoCall; id = calls.calls[id].site.call)
      isRestored[id] = !calls.calls[id].staysInlined;
    if (origin.call == kNoCall || !quoted.contains(getLabel(node)))
      return;
    named.push_back(origin.call);
    mayDiffer |=
        !origin.node || origin.node->name().empty() != node.name().empty();
  });
  if (mayDiffer || llvm::is_contained(isRestored, false))
    for (CallId id : named)
      calls.keepInlined(id);
}

CallId Folder::findCommonCall(CallId a, CallId b) const {
  while (a != b) {
    CallId &later = a > b ? a : b;
    later = calls.calls[later].site.getOwner();
  }
  return a;
}

/// A new cast goes into the innermost call that both makes its input and reads
/// it.
std::vector<CallId> Folder::findOwners(GraphProto &graph) const {
  std::vector<CallId> owners;
  llvm::StringMap<CallId> makers;
  llvm::StringMap<std::pair<size_t, CallId>> casts;
  for (NodeProto &node : *graph.mutable_node()) {
    CallId owner = calls.getOrigin(node).getOwner();
    if (owner != kNoCall) {
      forEachRead(node, [&](const std::string &name) {
        if (auto cast = casts.find(name); cast != casts.end()) {
          auto [place, maker] = cast->second;
          owners[place] = std::max(owners[place], findCommonCall(maker, owner));
        }
      });
      for (const std::string &name : node.output())
        makers[name] = owner;
    } else if (node.op_type() == "Cast" && node.input_size() == 1 &&
               node.output_size() == 1 && makers.contains(node.input(0))) {
      casts[node.output(0)] = {owners.size(), makers.at(node.input(0))};
    }
    owners.push_back(owner);
  }
  return owners;
}

/// Returns the name under which the function can be called.
std::string Folder::intern(const FunctionProto &original,
                           FunctionProto function) {
  auto [entry, isNew] = names.try_emplace(hash(function));
  if (!isNew) {
    if (entry->second == original.name())
      keptOriginals.insert(&original);
    return entry->second;
  }
  // It may now hold casts, or nodes of a later opset.
  auto &opsets = *function.mutable_opset_import();
  auto own = llvm::find_if(opsets, [](const auto &opset) {
    return opset.domain().empty() || opset.domain() == "ai.onnx";
  });
  if (int opset = getOnnxOpset(model))
    (own == opsets.end() ? *opsets.Add() : *own).set_version(opset);
  function.set_name(entry->second = makeUnique(functionNames, original.name()));
  variants.push_back({&original, std::move(function)});
  return entry->second;
}

NodeProto Folder::makeCall(CallId id, OutlinedCall outlined) {
  const InlinedCall &call = calls.calls[id];
  const NodeProto &written = *call.site.node;
  bool isOutermost = call.site.call == kNoCall;
  NodeProto node = written;
  node.set_op_type(intern(*call.function, std::move(outlined.function)));
  if (isOutermost)
    for (auto [name, was] : llvm::zip(outlined.inputs, written.input()))
      if (name.empty() && valueNames.contains(was))
        name = was;
  auto assign = [](auto &field, ArrayRef<std::string> values) {
    while (std::ssize(values) > field.size() && values.back().empty())
      values = values.drop_back();
    field.Assign(values.begin(), values.end());
  };
  assign(*node.mutable_input(), outlined.inputs);
  assign(*node.mutable_output(), outlined.outputs);
  if (isOutermost)
    return node;

  // Until its caller is folded in turn, it is like any other inlined node.
  if (!node.name().empty())
    node.set_name(
        makeUnique(valueNames, node.name() + "__call" + std::to_string(id)));
  node.clear_attribute();
  for (const onnx::AttributeProto &attribute : written.attribute())
    if (const onnx::AttributeProto *value =
            attribute.ref_attr_name().empty()
                ? &attribute
                : calls.calls[call.site.call].attributes.lookup(
                      attribute.ref_attr_name()))
      (*node.add_attribute() = *value).set_name(attribute.name());
  NodeProto &site = calls.sites.emplace_back(std::move(outlined.site));
  while (site.input_size() < node.input_size())
    site.add_input();
  calls.mark(node, {&site, call.site.call, call.site.isDirect});
  return node;
}

NodeProto Folder::foldCall(CallId id, GraphProto &body, ReadCounts &reads) {
  for (NodeProto &node : *body.mutable_node()) {
    forEachRead(node, [&](const std::string &name) { --reads[name]; });
    hidden.insert_range(node.output());
  }
  NodeProto node =
      makeCall(id, outline(calls, id, body, elements, [&](StringRef name) {
                 return reads.lookup(name) > 0;
               }));
  for (const std::string &name : node.input())
    ++reads[name];
  for (const std::string &name : node.output())
    hidden.erase(name);
  return node;
}

void Folder::fold(GraphProto &graph) {
  for (NodeProto &node : *graph.mutable_node())
    for (GraphProto *inner : getSubgraphs(node))
      fold(*inner);
  // The places of each call's nodes, with inner calls first.
  std::map<CallId, std::vector<int>, std::greater<>> members;
  for (auto [place, owner] : llvm::enumerate(findOwners(graph)))
    if (owner != kNoCall)
      members[owner].push_back(static_cast<int>(place));
  if (members.empty())
    return;
  ReadCounts reads;
  for (NodeProto &node : *graph.mutable_node())
    forEachRead(node, [&](const std::string &name) { ++reads[name]; });
  for (const onnx::ValueInfoProto &output : graph.output())
    ++reads[output.name()];

  hidden.clear();
  DenseSet<const NodeProto *> emptied;
  for (auto &[id, places] : members) {
    if (calls.calls[id].staysInlined)
      continue;
    llvm::sort(places);
    GraphProto body;
    for (int place : places) {
      *body.add_node() = std::move(*graph.mutable_node(place));
      emptied.insert(&graph.node(place));
    }
    *graph.mutable_node(places.back()) = foldCall(id, body, reads);
    emptied.erase(&graph.node(places.back()));
    if (CallId caller = calls.calls[id].site.getOwner(); caller != kNoCall)
      members[caller].push_back(places.back());
  }
  eraseIf(*graph.mutable_node(),
          [&](const NodeProto &node) { return emptied.contains(&node); });
  eraseIf(*graph.mutable_value_info(), [&](const onnx::ValueInfoProto &info) {
    return hidden.contains(info.name());
  });
  sortNodes(graph);
}

/// A function that the graph never calls stays, with those that it calls,
/// unless they would no longer be valid.
void Folder::keepUncalled() {
  if (isRaised)
    return;
  DenseSet<const FunctionProto *> called, needed;
  for (const InlinedCall &call : calls.calls)
    called.insert(call.function);
  FunctionIndex index(calls.functions);
  DenseMap<const FunctionProto *, SmallVector<const FunctionProto *>> callees;
  SmallVector<const FunctionProto *> pending;
  for (FunctionProto &function : calls.functions) {
    forEachNode(*function.mutable_node(), [&](NodeProto &node) {
      if (const FunctionProto *callee = index.find(node))
        callees[&function].push_back(callee);
    });
    if (!called.contains(&function))
      pending.push_back(&function);
  }
  while (!pending.empty()) {
    const FunctionProto *function = pending.pop_back_val();
    if (needed.insert(function).second)
      pending.append(callees[function]);
  }
  keptOriginals.insert_range(needed);
}

/// Where no call needs a function as it was, its first variant takes its name.
void Folder::writeFunctions() {
  DenseMap<const FunctionProto *, SmallVector<FunctionProto *>> byOriginal;
  for (Variant &variant : variants)
    byOriginal[variant.original].push_back(&variant.function);
  FunctionList &written = *model.proto->mutable_functions();
  DenseMap<const FunctionProto *, std::string> heirs;
  for (FunctionProto &function : calls.functions) {
    bool isKept = keptOriginals.contains(&function);
    if (isKept)
      *written.Add() = std::move(function);
    for (auto [index, variant] : llvm::enumerate(byOriginal[&function])) {
      FunctionProto &added = *written.Add() = std::move(*variant);
      if (!isKept && !index)
        heirs[&added] = function.name();
    }
  }
  FunctionIndex index(written);
  auto redirect = [&](NodeProto &node) {
    InlinedCalls::unmark(node);
    if (auto heir = heirs.find(index.find(node)); heir != heirs.end())
      node.set_op_type(heir->second);
  };
  forEachNode(*main.mutable_node(), redirect);
  for (FunctionProto &function : written) {
    forEachNode(*function.mutable_node(), redirect);
    if (heirs.contains(&function))
      function.set_name(heirs.at(&function));
  }
}

/// Inlining has added the domains that only functions used.
void Folder::dropAddedOpsets() {
  llvm::StringSet<> used;
  forEachNode(*main.mutable_node(),
              [&](NodeProto &node) { used.insert(node.domain()); });
  auto &opsets = *model.proto->mutable_opset_import();
  for (int i = opsets.size(); i-- > calls.opsetCount;)
    if (!used.contains(opsets.Get(i).domain()))
      opsets.DeleteSubrange(i, 1);
}

void Folder::run() {
  survey();
  keepNamedNodes();
  fold(main);
  keepUncalled();
  writeFunctions();
  dropAddedOpsets();
  if (auto count =
          llvm::count_if(calls.calls, std::mem_fn(&InlinedCall::staysInlined)))
    emitRemark(UnknownLoc::get(model.context))
        << "inlined " << count << " of the " << calls.calls.size()
        << " calls of the model's local functions";
}

void onnx_format::restoreFunctions(Model &model) {
  if (!model.calls)
    return;
  Folder(model).run();
  model.calls.reset();
}
