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
};
} // namespace

/// Null if there is none.
static const ExpansionEntry *findExpansion(ForeignOp op) {
  static const llvm::StringMap<ExpansionEntry> kEntries = {
      {"CastLike", {[](Expander &e) { return Values{e.operand(0)}; }}},
      {"ConvInteger", {expandIntegerProduct, 2}},
      {"ConvTranspose", {expandConvTranspose, 2}},
      {"CumProd", {expandCumulative, 2, {1}}},
      {"CumSum", {expandCumulative, 2, {1}}},
      {"DepthToSpace", {expandDepthToSpace}},
      {"DequantizeLinear", {expandDequantize, 2}},
      {"Dropout", {expandDropout, 1, {1, 2}}},
      {"Einsum", {expandEinsum}},
      {"EyeLike", {expandEyeLike}},
      {"GRU", {expandRecurrence, 3}},
      {"GatherND", {expandGatherNd, 2}},
      {"GlobalLpPool", {expandLpPool}},
      {"GroupNormalization", {expandGroupNorm, 3}},
      {"Hardmax", {expandHardmax}},
      {"LRN", {expandLrn}},
      {"LSTM", {expandRecurrence, 3}},
      {"LpNormalization", {expandLpNorm}},
      {"LpPool", {expandLpPool}},
      {"MatMulInteger", {expandIntegerProduct, 2}},
      {"MaxPool", {expandMaxPool}},
      {"MaxUnpool", {expandMaxUnpool, 2, {2}}},
      {"OneHot", {expandOneHot, 3, {1}}},
      {"QuantizeLinear", {expandQuantize, 2}},
      {"RNN", {expandRecurrence, 3}},
      {"Resize", {expandResize, 1, {1, 2, 3}}},
      {"ReverseSequence", {expandReverseSequence, 2}},
      {"SpaceToDepth", {expandSpaceToDepth}},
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

std::optional<std::string> amp::findExpansionObstacle(ForeignOp op) {
  Parameters given(op);
  if (given.getInt("antialias"))
    return "antialiasing is not supported";
  if (given.getString("keep_aspect_ratio_policy", "stretch") != "stretch")
    return "keeping the aspect ratio is not supported";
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
