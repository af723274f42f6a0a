#include "amp/Passes/Expand.h"

#include "Expander.h"
#include "amp/Dialect/Constants.h"

using namespace mlir;
using namespace amp;
using namespace amp::expansion;

namespace {
struct ExpansionEntry {
  Expansion *expansion;
  /// How many operands must be present.
  unsigned required = 1;
  SmallVector<size_t, 2> parameters;
  bool contracts = false;
};
} // namespace

/// Null if there is none.
static const ExpansionEntry *findExpansion(ForeignOp op) {
  static const llvm::StringMap<ExpansionEntry> kEntries = {
      {"BatchNormalization", {expandBatchTraining, 5}},
      {"CastLike", {[](Expander &e) { return Values{e.operand(0)}; }}},
      {"CausalConvWithState", {expandCausalConv, 2, {}, true}},
      {"Col2Im", {expandCol2Im, 3, {1, 2}}},
      {"ConvInteger", {expandIntegerProduct, 2, {}, true}},
      {"ConvTranspose", {expandConvTranspose, 2, {}, true}},
      {"CumProd", {expandCumulative, 2, {1}}},
      {"CumSum", {expandCumulative, 2, {1}}},
      {"DFT", {expandDft, 1, {1, 2}, true}},
      {"DeformConv", {expandDeformConv, 3, {}, true}},
      {"DepthToSpace", {expandDepthToSpace}},
      {"DequantizeLinear", {expandDequantize, 2}},
      {"Dropout", {expandDropout, 1, {1, 2}}},
      {"Einsum", {expandEinsum, 1, {}, true}},
      {"EyeLike", {expandEyeLike}},
      {"GRU", {expandRecurrence, 3, {}, true}},
      {"GatherND", {expandGatherNd, 2}},
      {"GlobalLpPool", {expandLpPool}},
      {"GroupNormalization", {expandGroupNorm, 3}},
      {"Hardmax", {expandHardmax}},
      {"LRN", {expandLrn}},
      {"LSTM", {expandRecurrence, 3, {}, true}},
      {"LpNormalization", {expandLpNorm}},
      {"LpPool", {expandLpPool}},
      {"MatMulInteger", {expandIntegerProduct, 2, {}, true}},
      {"MaxPool", {expandMaxPool}},
      {"MaxUnpool", {expandMaxUnpool, 2, {2}}},
      {"Not",
       {[](Expander &e) { return Values{e.make("not", e.operand(0))}; }}},
      {"OneHot", {expandOneHot, 3, {1}}},
      {"QLinearConv", {expandQuantizedProduct, 8, {}, true}},
      {"QLinearMatMul", {expandQuantizedProduct, 8, {}, true}},
      {"QuantizeLinear", {expandQuantize, 2}},
      {"RNN", {expandRecurrence, 3, {}, true}},
      {"Resize", {expandResize, 1, {1, 2, 3}}},
      {"ReverseSequence", {expandReverseSequence, 2}},
      {"STFT", {expandStft, 2, {1, 3}, true}},
      {"SpaceToDepth", {expandSpaceToDepth}},
      {"TensorScatter", {expandTensorScatter, 2}},
      {"Trilu", {expandTrilu}},
      {"Upsample", {expandResize, 1, {1}}}};
  auto found = kEntries.find(op.getKind());
  if (op.getFormat() != "onnx" || found == kEntries.end())
    return nullptr;
  for (unsigned i = 0; i < found->second.required; ++i)
    if (!amp::detail::getPresent(op.getInputs(), i))
      return nullptr;
  return &found->second;
}

bool amp::hasExpansion(ForeignOp op) { return findExpansion(op) != nullptr; }

bool amp::expandsToContraction(ForeignOp op) {
  const ExpansionEntry *entry = findExpansion(op);
  return entry && entry->contracts;
}

std::optional<std::string> amp::findExpansionObstacle(ForeignOp op) {
  Parameters given(op);
  if (given.getString("coordinate_transformation_mode") ==
          "tf_crop_and_resize" &&
      (given.getInt("antialias") || given.getString("mode") == "cubic"))
    return "tf_crop_and_resize is not supported with cubic or antialiased "
           "sampling";
  if (op.getKind() == "BatchNormalization" && !given.getInt("training_mode"))
    return "there is no kernel for this form of the operator";
  if (op.getKind() == "LpPool" && given.getInt("ceil_mode"))
    return "ceil_mode is not supported";
  return std::nullopt;
}

bool amp::isExpansionParameter(ForeignOp op, size_t operand) {
  const ExpansionEntry *entry = findExpansion(op);
  return entry && llvm::is_contained(entry->parameters, operand);
}

bool amp::canExpand(ForeignOp op) {
  auto isPlain = [](Type type) {
    return isa<NoneType>(type) ||
           (isa<TensorType>(type) && isPlainElement(getElementType(type)));
  };
  if (!hasExpansion(op) || findExpansionObstacle(op) ||
      !llvm::all_of(op.getOperandTypes(), isPlain) ||
      !llvm::all_of(op.getResultTypes(), isPlain))
    return false;
  for (auto [index, operand] : llvm::enumerate(op.getInputs()))
    if (auto type = dyn_cast<TensorType>(operand.getType());
        type && (!type.hasStaticShape() ||
                 (isExpansionParameter(op, index) && !getConstant(operand))))
      return false;
  return true;
}

std::optional<std::string> amp::expand(ForeignOp op, bool unroll) {
  Expander expander(op, unroll);
  Values results = findExpansion(op)->expansion(expander);
  if (!expander.error.empty())
    return expander.error;
  if (results.size() < op.getNumResults())
    return "it has more outputs than its operator gives";
  for (auto [old, result] : llvm::zip(op.getResults(), results))
    old.replaceAllUsesWith(isa<NoneType>(old.getType())
                               ? NoneOp::create(expander.b, old.getType())
                               : expander.cast(result, getElementType(old)));
  op.erase();
  return std::nullopt;
}
