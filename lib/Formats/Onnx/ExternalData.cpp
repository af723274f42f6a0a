// Tensors that are stored in files beside the model.

#include "Graphs.h"
#include "Model.h"

#include <filesystem>
#include <fstream>

using namespace mlir;
using namespace amp;
using namespace amp::onnx_format;
namespace fs = std::filesystem;

/// Smaller tensors stay in the model, where shape inference can read them.
static constexpr size_t kSmallestExternal = 1024;
static constexpr size_t kAlignment = 64;

static std::vector<onnx::TensorProto *> getTensors(onnx::ModelProto &model) {
  std::vector<onnx::TensorProto *> tensors;
  forEachGraph(*model.mutable_graph(), [&](onnx::GraphProto &graph) {
    for (onnx::TensorProto &tensor : *graph.mutable_initializer())
      tensors.push_back(&tensor);
    for (onnx::NodeProto &node : *graph.mutable_node())
      for (onnx::AttributeProto &attribute : *node.mutable_attribute()) {
        if (attribute.has_t())
          tensors.push_back(attribute.mutable_t());
        for (onnx::TensorProto &tensor : *attribute.mutable_tensors())
          tensors.push_back(&tensor);
      }
  });
  return tensors;
}

static LogicalResult load(Model &model, const fs::path &folder,
                          onnx::TensorProto &tensor) {
  auto error = [&] {
    return model.error() << "the tensor '" << tensor.name() << "' ";
  };
  fs::path location;
  std::optional<uint64_t> length;
  uint64_t offset = 0;
  for (const auto &entry : tensor.external_data()) {
    StringRef value = entry.value();
    if (entry.key() == "location")
      location = fs::path(entry.value()).lexically_normal();
    else if ((entry.key() == "offset" && value.getAsInteger(10, offset)) ||
             (entry.key() == "length" &&
              value.getAsInteger(10, length.emplace())))
      return error() << "has the " << entry.key() << " '" << value << "'";
  }
  if (location.empty() || location.is_absolute() || *location.begin() == "..")
    return error() << "is stored at '" << location.string()
                   << "', which is not inside the model's folder";

  std::string path = folder / location;
  std::error_code problem;
  uint64_t size = fs::file_size(path, problem);
  if (problem)
    return error() << "is stored in '" << path << "': " << problem.message();
  if (offset > size || length.value_or(0) > size - offset)
    return error() << "lies beyond the end of '" << path << "', which has "
                   << size << " bytes";
  std::string &bytes = *tensor.mutable_raw_data();
  bytes.resize(length.value_or(size - offset));
  std::ifstream file(path, std::ios::binary);
  if (!file.seekg(std::streamoff(offset))
           .read(bytes.data(), std::streamsize(bytes.size())))
    return error() << "cannot be read from '" << path << "'";
  tensor.clear_external_data();
  tensor.clear_data_location();
  if (!llvm::is_contained(model.dataFiles, path))
    model.dataFiles.push_back(path);
  return success();
}

LogicalResult onnx_format::loadExternalData(Model &model, StringRef modelPath) {
  for (onnx::TensorProto *tensor : getTensors(*model.proto))
    if (tensor->data_location() == onnx::TensorProto::EXTERNAL &&
        failed(load(model, fs::path(modelPath.str()).parent_path(), *tensor)))
      return failure();
  return success();
}

void onnx_format::storeExternalData(Model &model, StringRef location,
                                    raw_ostream &data) {
  for (onnx::TensorProto *tensor : getTensors(*model.proto)) {
    const std::string &bytes = tensor->raw_data();
    if (bytes.size() < kSmallestExternal)
      continue;
    data.write_zeros(llvm::alignTo(data.tell(), kAlignment) - data.tell());
    for (const auto &[key, value] :
         {std::pair{"location", location.str()},
          {"offset", std::to_string(data.tell())},
          {"length", std::to_string(bytes.size())}}) {
      onnx::StringStringEntryProto *entry = tensor->add_external_data();
      entry->set_key(key);
      entry->set_value(value);
    }
    data << bytes;
    tensor->clear_raw_data();
    tensor->set_data_location(onnx::TensorProto::EXTERNAL);
  }
}
