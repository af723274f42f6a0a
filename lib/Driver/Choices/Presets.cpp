#include "Choices/Presets.h"

#include "amp/Analysis/Summary.h"
#include "amp/Analysis/TypeGraph.h"
#include "amp/Dialect/Names.h"

using namespace mlir;
using namespace amp;

/// The op types that a runtime has in low types. "Clip:12" is from opset 12 on,
/// where ONNX allows the type earlier.
struct amp::Preset {
  StringRef name;
  StringRef inBoth, inF16;
  /// Of com.microsoft, as far as they have schemas here.
  StringRef contribInBoth, contribInF16;
};

static constexpr std::array<Preset, 2> kPresets = {{
    // docs/OperatorKernels.md of microsoft/onnxruntime at commit 065bb61, for
    // the CUDAExecutionProvider.
    {"onnxruntime-cuda",
     "Abs Add Attention AveragePool Cast Compress Concat ConcatFromSequence "
     "ConstantOfShape Conv Cos DeformConv Div Dropout Erf Exp Expand Flatten "
     "Gather GatherElements GatherND Gelu Gemm HardSigmoid HardSwish Identity "
     "If IsInf IsNaN LayerNormalization Loop LpNormalization MatMul Max Min "
     "Mod Mul Neg OneHot:11 Pow RMSNormalization RandomNormal "
     "RandomNormalLike RandomUniform RandomUniformLike ReduceMean ReduceSum "
     "Relu Reshape ReverseSequence RoiAlign:16 RotaryEmbedding Scan Scatter "
     "ScatterElements ScatterND SequenceAt SequenceConstruct SequenceEmpty "
     "SequenceErase SequenceInsert SequenceLength Shape Sigmoid Sign:13 "
     "SimplifiedLayerNormalization Sin Size Slice Softmax Softplus Softsign "
     "Split Sqrt Squeeze Sub Sum Tanh TensorScatter Tile TopK Transpose Trilu "
     "Unsqueeze Where",
     "ArgMax ArgMin BatchNormalization Ceil Clip:12 ConvTranspose CumSum "
     "DepthToSpace DequantizeLinear Einsum Elu Equal Floor GRU "
     "GlobalAveragePool GlobalMaxPool Greater GreaterOrEqual "
     "InstanceNormalization LRN LSTM LeakyRelu Less LessOrEqual Log "
     "LogSoftmax MaxPool NonZero PRelu Pad QuantizeLinear RNN Reciprocal "
     "ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMin "
     "ReduceProd ReduceSumSquare Resize Round Selu Shrink SpaceToDepth "
     "ThresholdedRelu Upsample",
     "Attention BiasGelu FastGelu FusedMatMul Gelu GroupQueryAttention "
     "MatMulNBits MultiHeadAttention QuickGelu RotaryEmbedding "
     "SkipLayerNormalization SkipSimplifiedLayerNormalization TransposeMatMul",
     "BiasAdd BiasSoftmax BiasSplitGelu DecoderAttention "
     "DecoderMaskedMultiHeadAttention DecoderMaskedSelfAttention "
     "EmbedLayerNormalization GroupNorm LongformerAttention NhwcConv "
     "PackedAttention PackedMultiHeadAttention RemovePadding RestorePadding "
     "SkipGroupNorm"},
    // docs/operators.md of onnx/onnx-tensorrt, for TensorRT 10.15. It lists
    // DequantizeLinear by the quantized types alone.
    {"tensorrt",
     "Abs Acos Acosh Add ArgMax ArgMin Asin Asinh Atan Atanh Attention "
     "AveragePool BatchNormalization Cast CastLike Ceil Celu Clip Concat "
     "Constant ConstantOfShape Conv ConvTranspose Cos Cosh CumSum "
     "DepthToSpace DequantizeLinear Div Dropout Einsum Elu Equal Erf Exp "
     "Expand EyeLike Flatten Floor GRU Gather GatherElements GatherND Gelu "
     "Gemm GlobalAveragePool GlobalLpPool GlobalMaxPool Greater "
     "GreaterOrEqual GroupNormalization HardSigmoid HardSwish Hardmax "
     "Identity If ImageScaler InstanceNormalization IsInf IsNaN LRN LSTM "
     "LayerNormalization LeakyRelu Less LessOrEqual Log LogSoftmax Loop "
     "LpNormalization LpPool MatMul Max MaxPool Mean "
     "MeanVarianceNormalization Min Mod Mul Neg OneHot PRelu Pad "
     "ParametricSoftplus Pow QuantizeLinear RMSNormalization RNN RandomNormal "
     "RandomNormalLike RandomUniform RandomUniformLike Range Reciprocal "
     "ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean "
     "ReduceMin ReduceProd ReduceSum ReduceSumSquare Relu Reshape Resize "
     "ReverseSequence RotaryEmbedding Round ScaledTanh Scan Scatter "
     "ScatterElements ScatterND Selu Shape Shrink Sigmoid Sign Sin Sinh Size "
     "Slice Softmax Softplus Softsign SpaceToDepth Split Sqrt Squeeze Sub Sum "
     "Tan Tanh TensorScatter ThresholdedRelu Tile TopK Transpose Trilu "
     "Unsqueeze Upsample Where",
     "BlackmanWindow DeformConv GridSample HammingWindow HannWindow Mish "
     "NonMaxSuppression NonZero RoiAlign"},
}};

const Preset *amp::findPreset(StringRef name) {
  const auto *found = llvm::find_if(
      kPresets, [&](const Preset &preset) { return preset.name == name; });
  return found == kPresets.end() ? nullptr : found;
}

std::string amp::listPresets() {
  return llvm::join(llvm::map_range(kPresets, std::mem_fn(&Preset::name)),
                    " and ");
}

static bool holds(StringRef entries, StringRef type, int opset) {
  return llvm::any_of(llvm::split(entries, ' '), [&](StringRef entry) {
    auto [name, since] = entry.split(':');
    int first = 0;
    return name == type && (!llvm::to_integer(since, first) || opset >= first);
  });
}

static bool supports(const Preset &preset, StringRef type, Type low,
                     int opset) {
  bool isContrib = type.consume_front("com.microsoft::");
  return holds(isContrib ? preset.contribInBoth : preset.inBoth, type, opset) ||
         (low.isF16() &&
          holds(isContrib ? preset.contribInF16 : preset.inF16, type, opset));
}

PolicyOptions amp::getPresetLists(const Preset &preset, ModuleOp module,
                                  Type low, int opset) {
  PolicyOptions shipped{.dtype = low.isF16() ? "f16" : "bf16"};
  Policy policy(shipped, module.getContext());
  struct Use {
    bool mayGoLow = false, isLow = false;
  };
  std::map<StringRef, Use> uses;
  module.walk([&](Operation *op) {
    if (!isComputation(op) || !op->hasAttr(kSignatureAttr) ||
        !isMixable(getPrecision(op)))
      return;
    Use &use = uses[getSourceType(op)];
    // A DequantizeLinear is on no list, but may follow its reader.
    use.mayGoLow |= policy.lookup(op).list < List::None ||
                    getSourceType(op) == "DequantizeLinear";
    use.isLow |= getPrecision(op) == low;
  });

  PolicyOptions lists;
  for (auto [type, use] : uses) {
    if (!(use.mayGoLow || use.isLow) || supports(preset, type, low, opset))
      continue;
    // Deny would also keep wide the ops that follow, but only it widens.
    (use.isLow ? lists.deny : lists.unlist).push_back(type.str());
    lists.origins[type.str()] = llvm::formatv(
        "the {0} preset, which has no {1} form of it", preset.name, low);
  }
  return lists;
}
