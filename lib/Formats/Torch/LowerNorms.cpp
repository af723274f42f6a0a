// Normalisations, where nothing reads or updates their statistics.

#include "Lowering.h"

using namespace mlir;

namespace amp::torch {

static NamedAttribute getEpsilon(Lowering &n, double otherwise = 1e-5) {
  return n.realAttr("epsilon", static_cast<float>(n.getReal("eps", otherwise)));
}

/// A scale or a shift for each channel, which the op may lack.
static Term getAffine(Lowering &n, StringRef name, Type element) {
  return n.has(name) ? n.in(name)
                     : n.full(name == "weight", n.sizeOf(n.self(), 1), element);
}

/// Every kernel takes f32 parameters beside a low input.
static Value normaliseByStored(Lowering &n) {
  Type element = n.stated("running_mean").element;
  SmallVector<Term> operands = {n.self(), getAffine(n, "weight", element),
                                getAffine(n, "bias", element),
                                n.in("running_mean"), n.in("running_var")};
  for (Term parameter : llvm::drop_begin(operands, element.isF32() ? 1 : 5))
    n.wide(parameter);
  return n.make("batch_norm", operands, getEpsilon(n));
}

static Value lowerBatchNorm(Lowering &n) {
  if (!n.getFlag("training"))
    return normaliseByStored(n);
  require(!n.has("running_mean") && n.rank() >= 2);
  Type element = n.getElement(n.self());
  Value whole = n.unsqueeze(n.moveAxes(n.self(), n.rank(), 1, 0), 0);
  Value result = n.lead(n.make(
      "instance_norm",
      {whole, getAffine(n, "weight", element), getAffine(n, "bias", element)},
      getEpsilon(n)));
  return n.moveAxes(n.make("squeeze", {result, n.ints(0)}), n.rank(), 0, 1);
}

static Value lowerInstanceNorm(Lowering &n) {
  if (!n.getFlag("use_input_stats"))
    return normaliseByStored(n);
  require(!n.has("running_mean"));
  Type element = n.getElement(n.self());
  return n.make("instance_norm",
                {n.self(), getAffine(n, "weight", element),
                 getAffine(n, "bias", element)},
                getEpsilon(n));
}

static Value lowerLayerNorm(Lowering &n) {
  bool isRms = StringRef(n.node.base).contains("rms");
  Type element = n.getElement(n.self());
  SmallVector<Term> operands = {
      n.self(), n.has("weight")
                    ? n.in("weight")
                    : n.full(1, n.sizes("normalized_shape"), element)};
  if (n.has("bias"))
    operands.push_back(n.in("bias"));
  double epsilon = !isRms ? 1e-5 : element.isF64() ? 0x1p-52 : 0x1p-23;
  return n.make(isRms ? "rms_norm" : "layer_norm", operands,
                {n.intAttr("axis", -std::ssize(n.list("normalized_shape"))),
                 getEpsilon(n, epsilon)});
}

static Value lowerGroupNorm(Lowering &n) {
  Type element = n.getElement(n.self());
  return n.makeOnnx(
      "GroupNormalization",
      {n.self(), getAffine(n, "weight", element),
       getAffine(n, "bias", element)},
      {n.intAttr("num_groups",
                 n.getInt(n.has("group") ? "group" : "num_groups")),
       getEpsilon(n)});
}

static Value lowerWeightNorm(Lowering &n) {
  Ints axes = llvm::to_vector(llvm::seq(n.rank()));
  // -1 stands for no axis, and other negative numbers count from the back.
  if (n.getInt("dim", 0) != -1)
    llvm::erase(axes, n.getAxis("dim", 0));
  require(!axes.empty());
  Value norm = n.lead(n.make("reduce_l2", {n.self(), n.ints(axes)}));
  return n.make("mul", {n.self(), n.make("div", {n.in("g"), norm})});
}

void addNormLowerers(Lowerers &all) {
  all.add("_weight_norm _weight_norm_interface", lowerWeightNorm);
  all.add("_batch_norm_no_update _native_batch_norm_legit "
          "_native_batch_norm_legit_no_training "
          "batch_norm native_batch_norm",
          lowerBatchNorm);
  all.add("instance_norm", lowerInstanceNorm);
  all.add("_fused_rms_norm layer_norm native_layer_norm rms_norm",
          lowerLayerNorm);
  all.add("group_norm native_group_norm", lowerGroupNorm);
}

} // namespace amp::torch
