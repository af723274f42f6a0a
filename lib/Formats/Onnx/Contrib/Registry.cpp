// Schemas for the operators of ONNX Runtime's that may go low. They say which
// types must agree, and leave all else to the runtime, which keeps adding
// attributes, inputs and outputs.

#include "Contrib/Registry.h"

#include "llvm/ADT/StringMap.h"

using llvm::StringRef;
using onnx::OpSchema;

namespace {
/// There is a letter for each input and output:
///   T  the op's own float type
///   M  another, for parameters
///   C  a cache: T, or a quantized type
///   f  f32
///   i  int32
///   _  any type, which it keeps
struct Description {
  StringRef name, inputs, outputs;
  bool hasBf16 = false;
};
} // namespace

static constexpr const char *kDomain = "com.microsoft";
static constexpr bool kWithBf16 = true;
/// How many more inputs and outputs a node may have than are described.
static constexpr size_t kSpares = 16;

static constexpr auto kOperators = std::to_array<Description>({
    {"Attention", "TTT_TT_", "TT", kWithBf16},
    {"BiasAdd", "TTT", "T"},
    {"BiasGelu", "TT", "T", kWithBf16},
    {"BiasSoftmax", "TT", "T"},
    {"BiasSplitGelu", "TT", "T"},
    {"DecoderAttention", "TTTTT_TT____", "TTT"},
    {"DecoderMaskedMultiHeadAttention", "TTT_TTT___T", "TTT_"},
    {"DecoderMaskedSelfAttention", "TTT_TT___", "TT"},
    {"EmbedLayerNormalization", "__TTTTT__", "TiT"},
    {"FastGelu", "TT", "T", kWithBf16},
    {"FusedConv", "TTTT", "T"},
    {"FusedGemm", "TTT", "T"},
    {"FusedMatMul", "TT", "T", kWithBf16},
    {"Gelu", "T", "T", kWithBf16},
    {"GemmFastGelu", "TTT", "T", kWithBf16},
    {"GroupNorm", "TMM", "T"},
    {"GroupQueryAttention", "TTTCC__TT_TTffTT_", "TCCT", kWithBf16},
    {"LongformerAttention", "TTTTTT_", "T"},
    {"MatMulNBits", "T_T__T", "T", kWithBf16},
    {"MultiHeadAttention", "TTTT_TTT__", "TTT_", kWithBf16},
    {"NhwcConv", "TTT", "T"},
    {"PackedAttention", "TTT__T", "T"},
    {"PackedMultiHeadAttention", "TTTT__T", "T"},
    {"QuickGelu", "T", "T", kWithBf16},
    {"RemovePadding", "T_", "Tiii"},
    {"RestorePadding", "T_", "T"},
    {"RotaryEmbedding", "T_TT", "T", kWithBf16},
    {"SkipGroupNorm", "TMMTT", "TT"},
    {"SkipLayerNormalization", "TTTTT", "TffT", kWithBf16},
    {"SkipSimplifiedLayerNormalization", "TTTT", "TffT", kWithBf16},
    {"TransposeMatMul", "TT", "T", kWithBf16},
});

static OpSchema makeSchema(const Description &op, const char *domain) {
  OpSchema schema;
  schema.SetName(op.name.str())
      .SetDomain(domain)
      .SinceVersion(1)
      .AllowUncheckedAttributes();
  std::vector<std::string> floats = {"tensor(float16)", "tensor(float)",
                                     "tensor(double)"};
  if (op.hasBf16)
    floats.emplace_back("tensor(bfloat16)");
  schema.TypeConstraint("T", floats, "")
      .TypeConstraint("M", floats, "")
      .TypeConstraint("C", OpSchema::all_tensor_types_ir11(), "")
      .TypeConstraint("_", OpSchema::all_tensor_types_ir11(), "");
  for (bool isInput : {true, false}) {
    std::string letters =
        (isInput ? op.inputs : op.outputs).str() + std::string(kSpares, '_');
    for (auto [index, letter] : llvm::enumerate(letters)) {
      std::string type = letter == 'f'   ? "tensor(float)"
                         : letter == 'i' ? "tensor(int32)"
                                         : std::string(1, letter);
      OpSchema::FormalParameter parameter(std::to_string(index), "", type,
                                          index ? OpSchema::Optional
                                                : OpSchema::Single,
                                          /*is_homogeneous=*/letter != '_');
      if (isInput)
        schema.Input(static_cast<int>(index), std::move(parameter));
      else
        schema.Output(static_cast<int>(index), std::move(parameter));
    }
  }
  schema.Finalize();
  return schema;
}

static const OpSchema *findContribSchema(const std::string &name) {
  static const llvm::StringMap<OpSchema> kSchemas = [] {
    llvm::StringMap<OpSchema> schemas;
    for (const Description &op : kOperators)
      schemas[op.name] = makeSchema(op, kDomain);
    return schemas;
  }();
  auto found = kSchemas.find(name);
  return found == kSchemas.end() ? nullptr : &found->second;
}

const OpSchema *amp::onnx_format::findSchema(const std::string &name,
                                             int version,
                                             const std::string &domain) {
  if (domain == kDomain)
    return findContribSchema(name);
  const OpSchema *schema =
      onnx::OpSchemaRegistry::Schema(name, version, domain);
  if (schema || !domain.empty())
    return schema;
  // ONNX Runtime has these two in ONNX's own domain, at every opset.
  if (name == "LayerNormalization")
    return onnx::OpSchemaRegistry::Schema(name, 17, domain);
  if (name != "SimplifiedLayerNormalization")
    return nullptr;
  static const OpSchema kSimplified =
      makeSchema({"SimplifiedLayerNormalization", "TT", "T_", kWithBf16}, "");
  return &kSimplified;
}
