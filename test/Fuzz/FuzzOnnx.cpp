// The input is a model, which may keep tensors in "weights.bin" beside it.

#include "Support/Models.h"
#include "amp/Formats/Onnx.h"

#include <onnx/onnx_pb.h>

using namespace amp;

bool fuzz::feed(const Parts &parts) {
  [[maybe_unused]] static const bool kRegistered =
      (registerOnnxShapeRule(getRegistry()), true);
  save("weights.bin", std::string(256, '\1'));
  std::string path = save("model.onnx", parts.front().bytes);
  return checkImport(
      [&](mlir::MLIRContext &context) { return importOnnx(path, context); });
}

bool fuzz::mutate(Part &part, const std::string &donor, Random &random) {
  return mutateMessage(onnx::ModelProto(), part.bytes, donor, random);
}
