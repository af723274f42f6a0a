// The model's metadata, and the names by which it speaks of nodes.

#include "Graphs.h"
#include "Model.h"

using namespace mlir;
using namespace amp;
using namespace amp::onnx_format;

std::optional<std::string> Model::getMetadata(StringRef key) const {
  for (const onnx::StringStringEntryProto &entry : proto->metadata_props())
    if (entry.key() == key)
      return entry.value();
  return std::nullopt;
}

void Model::setMetadata(StringRef key, StringRef value) {
  keepsLabels |= !value.empty();
  auto &entries = *proto->mutable_metadata_props();
  auto found = llvm::find_if(
      entries, [&](const auto &entry) { return entry.key() == key; });
  if (value.empty()) {
    if (found != entries.end())
      entries.erase(found);
    return;
  }
  onnx::StringStringEntryProto &entry =
      found == entries.end() ? *entries.Add() : *found;
  entry.set_key(key.str());
  entry.set_value(value.str());
}

std::string Model::getScope(NodeId node) const {
  if (node < nodes.size() && nodes[node].node)
    for (const auto &entry : nodes[node].node->metadata_props())
      if (entry.key() == "namespace")
        return entry.value();
  return {};
}

std::string Model::getValueName(ValueId value) const {
  return value < values.size() ? values[value].name : std::string();
}

void onnx_format::patchKeepingLabels(Model &model, const Edits &edits,
                                     TensorWriter &tensors) {
  DenseSet<NodeId> removed(edits.removals.begin(), edits.removals.end());
  std::vector<std::pair<onnx::NodeProto *, std::string>> unnamed;
  llvm::StringSet<> names;
  for (auto [id, record] : llvm::enumerate(model.nodes)) {
    if (!record.node || removed.contains(id))
      continue;
    if (record.node->name().empty())
      unnamed.emplace_back(record.node, getLabel(*record.node));
    else
      names.insert(record.node->name());
  }
  patch(model, edits, tensors);
  // ONNX Runtime refuses two nodes of one name.
  for (const auto &[node, label] : unnamed)
    if (getLabel(*node) != label && names.insert(label).second)
      node->set_name(label);
}
