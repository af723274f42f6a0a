#include "SourceLines.h"

#include "../Traceback.h"

using namespace mlir;
using namespace amp;

std::optional<SourceLine>
onnx_format::findSourceLine(const onnx::NodeProto &node) {
  StringRef text = node.doc_string();
  for (const auto &entry : node.metadata_props())
    if (entry.key() == "pkg.torch.onnx.stack_trace")
      text = entry.value();
  return text.empty() ? std::nullopt : findOwnFrame(text);
}
