// Pointwise ops, reductions and normalisations.
#include "Execute/Call.h"

using namespace mlir;

namespace amp::exec {

/// With `perChannel`, operands after the first run along its axis 1.
static SmallVector<std::optional<Array>, 3> getArrays(const Call &call,
                                                      bool perChannel) {
  SmallVector<std::optional<Array>, 3> arrays;
  for (const Datum &operand : call.operands) {
    std::optional<Array> array = operand.tensor;
    if (array && perChannel && !arrays.empty())
      while (array->rank() < call[0].rank() - 1)
        array = insertAxis(*array, array->rank());
    arrays.push_back(std::move(array));
  }
  return arrays;
}

Array evaluatePointwise(const Call &call) {
  DType type = call.getResultType();
  if (isa<IdentityOp, CastOp>(call.op) && call[0].type == type)
    return call[0];
  return call.kernels.map(Formula(call.op),
                          getArrays(call, isa<BatchNormOp>(call.op)), type);
}

static Dims getRowAxes(const Call &call) {
  Operation *op = call.op;
  int64_t rank = call[0].rank();
  auto from = [&](int64_t first) {
    return Dims(llvm::seq(first, rank).begin(), llvm::seq(first, rank).end());
  };
  if (op->hasTrait<Reduction>()) {
    Dims axes = call.readInts(1);
    for (int64_t &axis : axes)
      axis = checkAxis(axis, rank);
    llvm::sort(axes);
    return axes.empty() && !call.getInt("noop_with_empty_axes") ? from(0)
                                                                : axes;
  }
  if (isa<GlobalMaxPoolOp, GlobalAveragePoolOp, InstanceNormOp>(op))
    return from(2);
  int64_t axis = checkAxis(
      call.getInt("axis", isa<ArgMaxOp, ArgMinOp>(op) ? 0 : -1), rank);
  return isa<LayerNormOp, RmsNormOp>(op) || call.get("flatten") ? from(axis)
                                                                : Dims{axis};
}

std::optional<Array> evaluateRows(const Call &call, const Dims &shape) {
  Operation *op = call.op;
  bool picks = isa<ArgMaxOp, ArgMinOp>(op);
  if (!picks && !op->hasTrait<Reduction>() &&
      !isa<SoftmaxOp, LogSoftmaxOp, LayerNormOp, RmsNormOp, InstanceNormOp,
           GlobalMaxPoolOp, GlobalAveragePoolOp>(op))
    return std::nullopt;

  // A kernel sees one row, so these differ from their twins only in the axes.
  Formula formula(
      op, TypeSwitch<Operation *, StringRef>(op)
              .Case([](GlobalMaxPoolOp) { return "amp.reduce_max"; })
              .Case([](GlobalAveragePoolOp) { return "amp.reduce_mean"; })
              .Case([](InstanceNormOp) { return "amp.layer_norm"; })
              .Default([](Operation *) { return ""; }));
  llvm::erase_if(formula.attributes, [](NamedAttribute attribute) {
    return attribute.getName() != "epsilon" &&
           attribute.getName() != "select_last_index";
  });
  auto arrays = getArrays(call, isa<InstanceNormOp>(op));
  if (op->hasTrait<Reduction>())
    arrays.resize(1);
  if (picks && call[0].count() == 0 && rt::elementCount(shape) > 0)
    fail("the axis that it picks from is empty");
  return reshape(call.kernels.mapRows(formula, arrays, getRowAxes(call),
                                      call.getResultType()),
                 shape);
}

} // namespace amp::exec
