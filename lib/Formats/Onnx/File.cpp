// The model's files: reading them, and writing them back.

#include "Functions/Functions.h"
#include "Graphs.h"
#include "TensorData.h"
#include "llvm/Support/Path.h"

#include <fstream>

using namespace mlir;
using namespace amp;
using namespace amp::onnx_format;

static void measureGraph(onnx::GraphProto &graph, int depth, int64_t &nodes,
                         int &nesting) {
  nodes += graph.node_size() + graph.initializer_size();
  nesting = std::max(nesting, depth);
  for (onnx::NodeProto &node : *graph.mutable_node())
    for (onnx::GraphProto *nested : getSubgraphs(node))
      measureGraph(*nested, depth + 1, nodes, nesting);
}

static LogicalResult readMessage(Model &model, StringRef path) {
  auto error = [&] { return model.error(); };
  onnx::ModelProto &proto = *model.proto;
  model.encoding = findEncoding(path).value_or(Encoding::Binary);
  // Whatever its name, a binary model starts with the field of its version.
  if (model.encoding != Encoding::Binary &&
      std::ifstream(path.str()).get() == '\x08')
    model.encoding = Encoding::Binary;
  if (failed(model.encoding == Encoding::Binary
                 ? readBinary(path, proto, error)
                 : readText(path, model.encoding, proto, error)))
    return failure();
  // The opsets follow the graph in the file, so a cut there still parses.
  if (proto.ir_version() >= 3 && proto.opset_import().empty())
    return error() << "the model imports no opset; it may be truncated";
  model.hasImpliedOpset = proto.opset_import().empty();
  if (model.hasImpliedOpset)
    proto.add_opset_import()->set_version(1);
  int64_t nodes = 0;
  int nesting = 0;
  measureGraph(*proto.mutable_graph(), 0, nodes, nesting);
  return checkSize(nodes, nesting, error);
}

std::unique_ptr<SourceModel> amp::importOnnx(StringRef path,
                                             MLIRContext &context) {
  context.loadDialect<AmpDialect>();
  auto model = std::make_unique<Model>();
  model->context = &context;
  model->external = std::make_shared<ExternalData>(path, &context);
  if (failed(readMessage(*model, path)) ||
      failed(model->external->open(*model->proto)) ||
      failed(inlineFunctions(*model)) || failed(importGraph(*model)) ||
      failed(checkTensors(*model->proto, &context)) ||
      failed(model->external->checkReads()))
    return nullptr;
  model->dataFiles = model->external->listFiles();
  return model;
}

std::vector<std::string> Model::getCompanions(StringRef path) const {
  if (dataFiles.empty())
    return {};
  return {(path + ".data").str()};
}

LogicalResult Model::write(const Edits &edits, StringRef path,
                           OutputOpener open) {
  std::vector<std::string> companions = getCompanions(path);
  StringRef dataPath = companions.empty() ? StringRef() : companions.front();
  raw_ostream *data = dataPath.empty() ? nullptr : open(dataPath);
  if (!dataPath.empty() && !data)
    return failure();
  TensorWriter tensors(*external, data);
  (keepsLabels ? patchKeepingLabels : patch)(*this, edits, tensors);
  restoreFunctions(*this);
  // Reading added it, and ONNX allows none before IR version 3.
  if (hasImpliedOpset)
    proto->clear_opset_import();
  if (failed(tensors.finish(*proto, llvm::sys::path::filename(dataPath))))
    return failure();
  raw_ostream *stream = open(path);
  if (!stream)
    return failure();
  auto fail = [&] { return error(); };
  Encoding wanted = findEncoding(path).value_or(encoding);
  return wanted == Encoding::Binary ? writeBinary(*proto, *stream, fail)
                                    : writeText(*proto, wanted, *stream, fail);
}
