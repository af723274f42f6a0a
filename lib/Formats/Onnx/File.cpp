// The model file itself: parsing it, and writing it back.

#include "Functions/Functions.h"
#include "llvm/Support/Path.h"

#include <fstream>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>

using namespace mlir;
using namespace amp;
using namespace amp::onnx_format;

/// Says what a file that does not parse seems to be.
static StringRef diagnose(StringRef head) {
  if (head.starts_with("version https://git-lfs"))
    return "it is a Git LFS pointer; run 'git lfs pull'";
  if (head.starts_with("PK\x03\x04"))
    return "it is a zip archive, such as a PyTorch checkpoint or an .npz file";
  if (head.starts_with("\x08"))
    return "it starts like one, so it is probably truncated or damaged";
  if (head.ltrim().starts_with("<"))
    return "it is HTML or XML, as a failed download leaves";
  return "it is in another format";
}

std::unique_ptr<SourceModel> amp::importOnnx(StringRef path,
                                             MLIRContext &context) {
  auto model = std::make_unique<Model>();
  model->context = &context;
  onnx::ModelProto &proto = *model->proto;
  std::ifstream file(path.str(), std::ios::binary);
  if (!proto.ParseFromIstream(&file) || !proto.has_graph()) {
    std::array<char, 64> head{};
    std::ifstream(path.str(), std::ios::binary).read(head.data(), head.size());
    model->error() << "not an ONNX model: "
                   << diagnose({head.data(), head.size()});
    return nullptr;
  }
  // The opsets follow the graph in the file, so a cut there still parses.
  if (proto.ir_version() >= 3 && proto.opset_import().empty()) {
    model->error() << "the model imports no opset; it may be truncated";
    return nullptr;
  }
  if (proto.opset_import().empty())
    proto.add_opset_import()->set_version(1);

  if (failed(inlineFunctions(*model)) ||
      failed(loadExternalData(*model, path)) || failed(importGraph(*model)))
    return nullptr;
  return model;
}

namespace {
struct StreamAdapter : google::protobuf::io::CopyingOutputStream {
  explicit StreamAdapter(raw_ostream &stream) : stream(stream) {}
  bool Write(const void *buffer, int size) override {
    stream.write(static_cast<const char *>(buffer), size);
    return true;
  }
  raw_ostream &stream;
};
} // namespace

std::vector<std::string> Model::getCompanions(StringRef path) const {
  if (dataFiles.empty())
    return {};
  return {(path + ".data").str()};
}

LogicalResult Model::write(const Edits &edits, StringRef path,
                           OutputOpener open) {
  (keepsLabels ? patchKeepingLabels : patch)(*this, edits);
  restoreFunctions(*this);
  for (const std::string &dataPath : getCompanions(path)) {
    raw_ostream *data = open(dataPath);
    if (!data)
      return failure();
    storeExternalData(*this, llvm::sys::path::filename(dataPath), *data);
  }
  raw_ostream *stream = open(path);
  if (!stream)
    return failure();
  StreamAdapter adapter(*stream);
  google::protobuf::io::CopyingOutputStreamAdaptor output(&adapter, 1 << 16);
  if (!proto->SerializeToZeroCopyStream(&output))
    return error()
           << "the result is over the 2 GB that one ONNX file can hold; "
              "save the model with external data first";
  return success();
}
