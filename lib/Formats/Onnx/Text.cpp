// Reads and writes a model as text.

#include "../Protobuf.h"
#include "Encodings.h"
#include "Graphs.h"
#include "TensorData.h"
#include "amp/Formats/Onnx.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Path.h"

#include <google/protobuf/json/json.h>
#include <google/protobuf/text_format.h>
#include <onnx/defs/parser.h>
#include <onnx/defs/printer.h>

using namespace mlir;
using namespace amp;
using namespace amp::onnx_format;
using onnx::TensorProto;
namespace proto = google::protobuf;

std::optional<Encoding> onnx_format::findEncoding(StringRef path) {
  return llvm::StringSwitch<std::optional<Encoding>>(
             llvm::sys::path::extension(path))
      .Cases(".onnx", ".pb", Encoding::Binary)
      .Cases(".onnxtxt", ".onnxtext", Encoding::OnnxText)
      .Cases(".txtpb", ".textproto", ".prototxt", ".pbtxt", Encoding::ProtoText)
      .Cases(".json", ".onnxjson", Encoding::Json)
      .Default(std::nullopt);
}

bool amp::isOnnxText(StringRef path) {
  if (findEncoding(path) != Encoding::ProtoText)
    return false;
  auto buffer = llvm::MemoryBuffer::getFile(path, /*IsText=*/false,
                                            /*RequiresNullTerminator=*/false);
  StringRef text = buffer ? (*buffer)->getBuffer().ltrim() : "";
  while (text.starts_with("#"))
    text = text.split('\n').second.ltrim();
  return text.starts_with("ir_version");
}

/// ONNX's parser recurses without a limit.
static bool nestsTooDeeply(StringRef text) {
  int depth = 0;
  for (size_t at = 0; at < text.size() && depth <= kMessageDepth; ++at) {
    if (text[at] == '#')
      at = std::min(text.find('\n', at), text.size());
    else if (text[at] == '"')
      for (++at; at < text.size() && text[at] != '"';)
        at += text[at] == '\\' ? 2 : 1;
    else if (StringRef("({<").contains(text[at]))
      ++depth;
    else if (StringRef(")}>").contains(text[at]) &&
             !text.take_front(at).ends_with("="))
      depth = std::max(depth - 1, 0);
  }
  return depth > kMessageDepth;
}

/// What is wrong with the text, or empty.
static std::string parse(StringRef text, Encoding encoding,
                         onnx::ModelProto &model) {
  if (encoding == Encoding::Json)
    return std::string(
        proto::json::JsonStringToMessage(std::string_view(text), &model)
            .message());
  if (encoding == Encoding::ProtoText) {
    proto::TextFormat::Parser parser;
    FirstError first;
    parser.RecordErrorsTo(&first);
    parser.SetRecursionLimit(kMessageDepth);
    if (parser.ParseFromString(std::string_view(text), &model) &&
        first.text.empty())
      return "";
    return first.text.empty()
               ? "it does not parse"
               : "line " + std::to_string(first.line) + ": " + first.text;
  }
  if (nestsTooDeeply(text))
    return "its brackets nest too deeply";
  try {
    std::string fault =
        onnx::OnnxParser::Parse(model, text.str().c_str()).ErrorMessage();
    // It reads `alpha: float = 1` as both a float and an integer, which
    // runtimes refuse.
    if (fault.empty())
      forEachAttribute(model, [](onnx::AttributeProto &attribute) {
        if (attribute.type() == onnx::AttributeProto::FLOAT)
          attribute.clear_i();
      });
    return fault;
  } catch (const std::logic_error &) {
    return "it has a number that ONNX's parser cannot read";
  } catch (const std::exception &problem) {
    return problem.what();
  }
}

LogicalResult onnx_format::readText(StringRef path, Encoding encoding,
                                    onnx::ModelProto &model, ErrorFn error) {
  static constexpr size_t kLongestFault = 300;
  auto buffer = llvm::MemoryBuffer::getFile(path);
  if (!buffer)
    return error() << "cannot read it: " << buffer.getError().message();
  StringRef text = (*buffer)->getBuffer();
  std::string fault = recognise(text);
  text.consume_front("\xef\xbb\xbf");
  if (fault.empty())
    fault = parse(text, encoding, model);
  if (fault.size() > kLongestFault)
    fault.replace(kLongestFault / 2, fault.size() - kLongestFault, " ... ");
  std::ranges::replace(fault, '\n', ' ');
  if (!fault.empty() || !model.has_graph())
    return error() << "not an ONNX model: "
                   << (fault.empty() ? "it has no graph" : fault);
  return success();
}

/// "{1, 2}". The syntax gives the bits of floats that are narrower than f32.
static std::string spellElements(const TensorProto &tensor) {
  std::ostringstream os;
  const char *separator = "";
  auto print = [&](const auto &values) {
    os.precision(std::numeric_limits<
                 std::ranges::range_value_t<decltype(values)>>::max_digits10);
    for (auto value : values)
      os << std::exchange(separator, ", ") << +value;
  };
  auto printRaw = [&]<typename T>(T) {
    std::vector<T> values(tensor.raw_data().size() / sizeof(T));
    std::copy_n(tensor.raw_data().data(), values.size() * sizeof(T),
                reinterpret_cast<char *>(values.data()));
    print(values);
  };
  switch (tensor.data_type()) {
  case TensorProto::FLOAT:
  case TensorProto::COMPLEX64:
    printRaw(float{});
    break;
  case TensorProto::DOUBLE:
  case TensorProto::COMPLEX128:
    printRaw(double{});
    break;
  case TensorProto::INT8:
    printRaw(int8_t{});
    break;
  case TensorProto::INT16:
    printRaw(int16_t{});
    break;
  case TensorProto::INT32:
    printRaw(int32_t{});
    break;
  case TensorProto::INT64:
    printRaw(int64_t{});
    break;
  case TensorProto::FLOAT16:
  case TensorProto::BFLOAT16:
  case TensorProto::UINT16:
    printRaw(uint16_t{});
    break;
  case TensorProto::UINT32:
    printRaw(uint32_t{});
    break;
  case TensorProto::UINT64:
    printRaw(uint64_t{});
    break;
  default:
    printRaw(uint8_t{});
  }
  if (tensor.raw_data().empty()) {
    print(tensor.float_data());
    print(tensor.double_data());
    print(tensor.int32_data());
    print(tensor.int64_data());
    print(tensor.uint64_data());
  }
  return "{" + os.str() + "}";
}

/// ONNX's printer leaves out the elements of most types, f16 among them. So it
/// is given references, which are then filled in.
static std::string printOnnxText(onnx::ModelProto &model) {
  static constexpr StringRef kOpening = R"(["amp.elements": ")",
                             kClosing = R"("])";
  // The parser takes a quoted name there for a type's. Nothing refers to it.
  forEachAttribute(model, [](onnx::AttributeProto &attribute) {
    if (attribute.has_t() &&
        !llvm::all_of(attribute.t().name(), [](char letter) {
          return llvm::isAlpha(letter) || letter == '_';
        }))
      attribute.mutable_t()->clear_name();
  });
  std::vector<std::string> spelled;
  forEachTensor(model, [&](TensorProto &tensor) {
    if (tensor.data_location() == TensorProto::EXTERNAL ||
        tensor.data_type() == TensorProto::STRING)
      return;
    spelled.push_back(spellElements(tensor));
    tensor.set_data_location(TensorProto::EXTERNAL);
    tensor.clear_external_data();
    onnx::StringStringEntryProto *entry = tensor.add_external_data();
    entry->set_key("amp.elements");
    entry->set_value(std::to_string(spelled.size() - 1));
  });
  std::ostringstream os;
  os.precision(std::numeric_limits<float>::max_digits10);
  os << std::showpoint << model;
  std::string printed = os.str(), text;
  for (StringRef rest = printed; !rest.empty();) {
    auto [before, reference] = rest.split(kOpening);
    text += before;
    StringRef number;
    std::tie(number, rest) = reference.split(kClosing);
    if (size_t index = 0;
        llvm::to_integer(number, index) && index < spelled.size())
      text += spelled[index];
  }
  return text + "\n";
}

LogicalResult onnx_format::writeText(onnx::ModelProto &model, Encoding encoding,
                                     raw_ostream &os, ErrorFn error) {
  std::string text, fault;
  if (encoding == Encoding::Json) {
    fault = proto::json::MessageToJsonString(
                model, &text,
                {.add_whitespace = true, .preserve_proto_field_names = true})
                .message();
  } else if (encoding == Encoding::ProtoText) {
    proto::TextFormat::Printer printer;
    printer.SetHideUnknownFields(true);
    if (!printer.PrintToString(model, &text))
      fault = "it does not print";
  } else {
    if (!model.training_info().empty())
      fault = "it has training graphs";
    forEachGraph(*model.mutable_graph(), [&](onnx::GraphProto &graph) {
      if (!graph.sparse_initializer().empty())
        fault = "it has sparse weights";
      if (!graph.quantization_annotation().empty())
        fault = "it has quantization annotations";
    });
    text = printOnnxText(model);
  }
  if (onnx::ModelProto again; fault.empty() && encoding != Encoding::ProtoText)
    fault = parse(text, encoding, again);
  if (!fault.empty())
    return error() << "the result cannot be written as this kind of text, so "
                      "name it .onnx: "
                   << fault;
  os << text;
  return success();
}
