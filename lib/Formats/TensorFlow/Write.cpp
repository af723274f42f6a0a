// Writes a model back, as a GraphDef file or a SavedModel folder, with its
// metadata.

#include "../Protobuf.h"
#include "Model.h"

#include <filesystem>
#include <fstream>
#include <google/protobuf/text_format.h>

using namespace mlir;
namespace fs = std::filesystem;
namespace proto = google::protobuf;

namespace amp::tf {

/// Only an attribute whose name starts with an underscore may be added to an
/// op.
static std::string getMetadataAttr(StringRef key) {
  std::string name = "_" + key.str();
  std::ranges::replace(name, '.', '_');
  return name;
}

std::optional<std::string> Model::getMetadata(StringRef key) const {
  std::optional<unsigned> node = graph->find(kMetadataNode);
  const AttrValue *value =
      node ? findAttr(graph->entries[*node].node->attr(), getMetadataAttr(key))
           : nullptr;
  return value ? std::optional(value->s()) : std::nullopt;
}

void Model::setMetadata(StringRef key, StringRef value) {
  metadata[getMetadataAttr(key)] = value;
}

static void storeMetadata(Nodes &nodes,
                          const std::map<std::string, std::string> &metadata) {
  auto node = llvm::find_if(
      nodes, [](const Node &each) { return each.name() == kMetadataNode; });
  if (node == nodes.end()) {
    nodes.Add()->set_name(kMetadataNode);
    (node = nodes.end() - 1)->set_op("NoOp");
  }
  for (const auto &[key, value] : metadata)
    if (value.empty())
      eraseAttr(*node->mutable_attr(), key);
    else
      editAttr(*node, key).set_s(value);
  if (node->attr().empty())
    nodes.erase(node);
}

/// The fingerprint identifies the old graph, so it is left behind.
static LogicalResult copyFolder(const Model &model, const fs::path &to) {
  std::error_code problem;
  for (fs::directory_iterator file(model.folder, problem), end;
       !problem && file != end; file.increment(problem)) {
    fs::path name = file->path().filename();
    if (name != kSavedModelFile.str() && name != "fingerprint.pb")
      fs::copy(file->path(), to / name, fs::copy_options::recursive, problem);
    if (problem)
      return model.error() << "cannot copy its '" << name.string()
                           << "': " << problem.message();
  }
  return problem ? model.error() << "cannot list it: " << problem.message()
                 : success();
}

static void warnOfChannelsFirst(const Model &model) {
  const Graph &graph = model.meta->graph_def();
  SmallVector<const Nodes *> lists = {&graph.node()};
  for (const Function &function : graph.library().function())
    lists.push_back(&function.node_def());
  for (const Nodes *nodes : lists)
    for (const Node &node : *nodes)
      if (getAttr(node, "data_format").s().starts_with("NC") &&
          (StringRef(node.op()).contains("Conv") ||
           StringRef(node.op()).contains("Pool")) &&
          isLow(importElement(getAttr(node, "T").type(), model.context))) {
        emitWarning(UnknownLoc::get(model.context))
            << node.op() << " '" << node.name()
            << "' is low and has its channels first, which TensorFlow may run "
               "only on a GPU";
        return;
      }
}

LogicalResult Model::write(const Edits &edits, StringRef path,
                           OutputOpener open) {
  if (failed(patch(*this, edits)))
    return failure();
  warnOfChannelsFirst(*this);
  if (isFolder())
    emitRemark(UnknownLoc::get(context))
        << "call the result by its signature: other functions, and Keras's "
           "load_model, may still compute in f32";
  storeMetadata(*meta->mutable_graph_def()->mutable_node(), metadata);
  const proto::Message &whole =
      isFolder() ? static_cast<const proto::Message &>(*message)
                 : meta->graph_def();
  if (whole.ByteSizeLong() > INT_MAX)
    return error() << "the result is over the 2 GB that its format can hold";
  if (isFolder()) {
    std::ofstream file(fs::path(path.str()) / kSavedModelFile.str(),
                       std::ios::binary);
    bool isWritten = whole.SerializeToOstream(&file);
    file.close();
    if (!isWritten || !file)
      return error() << "cannot write the result: "
                     << std::generic_category().message(errno);
    return copyFolder(*this, path.str());
  }
  raw_ostream *stream = open(path);
  if (!stream)
    return failure();
  StreamSink sink(*stream);
  proto::io::CopyingOutputStreamAdaptor adaptor(&sink);
  if (!path.ends_with(".pbtxt") && (path.ends_with(".pb") || !isText))
    return success(whole.SerializeToZeroCopyStream(&adaptor));
  proto::TextFormat::Printer printer;
  printer.SetHideUnknownFields(true);
  size_t size = whole.ByteSizeLong();
  meta->mutable_graph_def()->DiscardUnknownFields();
  if (whole.ByteSizeLong() != size)
    return error() << "it has fields that amp-opt does not know, which text "
                      "cannot hold; write a .pb";
  return success(printer.Print(whole, &adaptor));
}

} // namespace amp::tf
