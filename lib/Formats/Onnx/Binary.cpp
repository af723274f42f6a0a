// Reads and writes a model as a binary message.

#include "../Protobuf.h"
#include "Encodings.h"
#include "amp/Runtime/StrayFiles.h"
#include "amp/Support/Limits.h"

#include <fcntl.h>
#include <filesystem>
#include <fstream>
#include <google/protobuf/io/zero_copy_stream_impl.h>
#include <google/protobuf/wire_format_lite.h>

using namespace mlir;
using namespace amp;
using namespace amp::onnx_format;
namespace io = google::protobuf::io;

static constexpr int kBlockBytes = 1 << 16;

std::string onnx_format::recognise(StringRef head) {
  if (head.starts_with("PK\x03\x04"))
    return "it is a zip archive, such as a PyTorch checkpoint or an .npz file";
  // A pickle starts with its protocol's version.
  if (head.size() > 1 && head[0] == '\x80' && head[1] >= 2 && head[1] <= 5)
    return "it is a pickle, such as an old PyTorch checkpoint";
  if (head.size() > 9 && head.substr(4).starts_with({"\0\0\0\0{", 5}))
    return "it is a safetensors file, which has weights and no graph";
  return rt::explainStrayBytes(head, "");
}

static std::string diagnose(StringRef head) {
  if (std::string known = recognise(head); !known.empty())
    return known;
  if (head.starts_with("\x08"))
    return "it starts like one, so it is probably truncated or damaged";
  if (head.contains("ir_version") || head.contains("irVersion"))
    return "it is text; name it .onnxtxt, .txtpb or .json";
  if (head.ltrim().starts_with("<"))
    return "it is HTML or XML, as a failed download leaves";
  return "it is in another format";
}

LogicalResult onnx_format::checkSize(int64_t nodes, int nesting,
                                     ErrorFn error) {
  if (nodes > limits::kNodes)
    return error() << "the model has over " << limits::kNodes
                   << " nodes and weights, which is the limit";
  if (nesting > limits::kNesting)
    return error() << "the model nests graphs over " << limits::kNesting
                   << " levels deep, which is the limit";
  return success();
}

namespace {
/// Measures a model without building it, which could take all the memory there
/// is.
struct Survey {
  enum class Message : uint8_t {
    Model,
    Graph,
    Function,
    Node,
    Attribute,
    Weight
  };

  static std::optional<Message> findInner(Message outer, int field) {
    using enum Message;
    if (outer == Model && field == onnx::ModelProto::kGraphFieldNumber)
      return Graph;
    if (outer == Model && field == onnx::ModelProto::kFunctionsFieldNumber)
      return Function;
    if ((outer == Graph && field == onnx::GraphProto::kNodeFieldNumber) ||
        (outer == Function && field == onnx::FunctionProto::kNodeFieldNumber))
      return Node;
    if (outer == Graph && field == onnx::GraphProto::kInitializerFieldNumber)
      return Weight;
    if (outer == Node && field == onnx::NodeProto::kAttributeFieldNumber)
      return Attribute;
    if (outer == Attribute &&
        (field == onnx::AttributeProto::kGFieldNumber ||
         field == onnx::AttributeProto::kGraphsFieldNumber))
      return Graph;
    return std::nullopt;
  }

  /// False once a limit is passed, or the file makes no sense.
  bool scan(Message message, int depth) {
    using Wire = google::protobuf::internal::WireFormatLite;
    nodes += message == Message::Node || message == Message::Weight;
    nesting = std::max(nesting, depth);
    if (nodes > limits::kNodes || nesting > limits::kNesting)
      return false;
    if (message == Message::Weight)
      return input.Skip(input.BytesUntilLimit());
    while (uint32_t tag = input.ReadTag()) {
      std::optional<Message> inner =
          findInner(message, Wire::GetTagFieldNumber(tag));
      if (!inner ||
          Wire::GetTagWireType(tag) != Wire::WIRETYPE_LENGTH_DELIMITED) {
        if (!Wire::SkipField(&input, tag))
          return false;
        continue;
      }
      io::CodedInputStream::Limit limit = input.ReadLengthAndPushLimit();
      if (!scan(*inner, depth + (message == Message::Attribute)))
        return false;
      input.PopLimit(limit);
    }
    return true;
  }

  io::CodedInputStream input;
  int64_t nodes = 0;
  int nesting = 0;
};

struct InputFile {
  explicit InputFile(StringRef path)
      : stream(::open(path.str().c_str(), O_RDONLY | O_CLOEXEC), kBlockBytes) {
    stream.SetCloseOnDelete(true);
  }
  io::FileInputStream stream;
};
} // namespace

LogicalResult onnx_format::readBinary(StringRef path, onnx::ModelProto &model,
                                      ErrorFn error) {
  // A pipe can be read only once.
  std::error_code isPipe;
  uint64_t size = std::filesystem::file_size(path.str(), isPipe);
  std::array<char, 64> head{};
  if (!isPipe) {
    std::ifstream(path.str(), std::ios::binary).read(head.data(), head.size());
    if (size > INT_MAX && head[0] == '\x08')
      return error() << "the file is over the 2 GB that ONNX allows; save the "
                        "model with external data";
    InputFile file(path);
    Survey survey{io::CodedInputStream(&file.stream)};
    survey.scan(Survey::Message::Model, 0);
    if (failed(checkSize(survey.nodes, survey.nesting, error)))
      return failure();
  }
  InputFile file(path);
  io::CodedInputStream input(&file.stream);
  input.SetRecursionLimit(kMessageDepth);
  if (!model.ParseFromCodedStream(&input) || !input.ConsumedEntireMessage() ||
      !model.has_graph())
    return error() << "not an ONNX model: "
                   << diagnose({head.data(), head.size()});
  return success();
}

LogicalResult onnx_format::writeBinary(const onnx::ModelProto &model,
                                       raw_ostream &os, ErrorFn error) {
  if (model.ByteSizeLong() > INT_MAX)
    return error()
           << "the result is over the 2 GB that one ONNX file can hold; "
              "save the model with external data first";
  StreamSink sink(os);
  io::CopyingOutputStreamAdaptor output(&sink, kBlockBytes);
  io::CodedOutputStream coded(&output);
  model.SerializeWithCachedSizes(&coded);
  return success();
}
