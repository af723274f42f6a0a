// Shape rules for pointwise ops, reductions, contractions and pools.

#include "ShapeRule.h"
#include "amp/Dialect/Geometry.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace amp;

/// Checks that an operand, if present, broadcasts to `target` and no further.
static void checkBroadcastsTo(ShapeRule &rule, Value operand,
                              const Shape &target) {
  const Shape *shape = rule.shape(operand);
  if (!shape)
    return;
  bool fits = shape->size() <= target.size();
  for (auto [a, b] : llvm::zip(llvm::reverse(*shape), llvm::reverse(target)))
    fits &= !a.getConstant() || a.is(1) || !a.differs(b);
  if (!fits)
    rule.fail("cannot broadcast {0} to {1}", *shape, target);
}

static void checkPerChannel(ShapeRule &rule, Value operand, const Dim &count) {
  const Shape *shape = rule.shape(operand);
  if (shape && (shape->size() != 1 || shape->front().differs(count)))
    rule.fail("needs a value for each of {0} channels, but is given {1}", count,
              *shape);
}

static void inferPointwise(ShapeRule &rule) {
  Shape result;
  for (Value operand : rule.op->getOperands()) {
    if (isa<NoneType>(operand.getType()))
      continue;
    if (!rule.shape(operand))
      return;
    result = rule.broadcast(result, *rule.shape(operand));
  }
  rule.yield(result);
}

static void reduce(ShapeRule &rule, const Shape &input, ArrayRef<int64_t> given,
                   bool keep) {
  std::optional<Index> axes = rule.axes(given, input.size());
  if (!axes)
    return;
  Shape result;
  for (auto [axis, size] : llvm::enumerate(input)) {
    bool reduced = axes->empty() || llvm::is_contained(*axes, int64_t(axis));
    if (!reduced || keep)
      result.push_back(reduced ? Dim(1) : size);
  }
  rule.yield(result);
}

static void inferReduction(ShapeRule &rule, const Shape &input) {
  auto flag = [&](StringRef name, bool otherwise) {
    auto value = rule.op->getAttrOfType<IntegerAttr>(name);
    return value ? value.getInt() != 0 : otherwise;
  };
  Value given = amp::detail::getPresent(rule.op->getOperands(), 1);
  std::optional<Index> axes = given ? rule.ints(given) : Index();
  if (axes && axes->empty() && flag("noop_with_empty_axes", false))
    rule.yield(input);
  else if (axes)
    reduce(rule, input, *axes, flag("keepdims", true));
  else if (flag("keepdims", true))
    rule.yield(Shape(input.size()));
}

static void checkInner(ShapeRule &rule, const Shape &lhs, const Shape &rhs,
                       const Dim &columns, const Dim &rows) {
  if (columns.differs(rows))
    rule.fail("multiplies {0} by {1}, but the inner sizes {2} and {3} differ",
              lhs, rhs, columns, rows);
}

static void infer(ShapeRule &rule, MatmulOp op, const Shape &lhs) {
  const Shape *rhs = rule.shape(op.getRhs());
  if (!rhs)
    return;
  if (lhs.empty() || rhs->empty())
    return rule.fail("cannot multiply a scalar");
  size_t left = std::min<size_t>(lhs.size(), 2);
  size_t right = std::min<size_t>(rhs->size(), 2);
  checkInner(rule, lhs, *rhs, lhs.back(), (*rhs)[rhs->size() - right]);
  Shape result = rule.broadcast(ArrayRef(lhs).drop_back(left),
                                ArrayRef(*rhs).drop_back(right));
  if (left == 2)
    result.push_back(lhs[lhs.size() - 2]);
  if (right == 2)
    result.push_back(rhs->back());
  rule.yield(result);
}

static void infer(ShapeRule &rule, GemmOp op, const Shape &lhs) {
  Shape rhs = rule.shape(op.getRhs()) ? *rule.shape(op.getRhs()) : Shape(2);
  if (lhs.size() != 2 || rhs.size() != 2)
    return rule.fail("needs two matrices, but is given {0} and {1}", lhs, rhs);
  size_t a = op.getTransA() ? 1 : 0, b = op.getTransB() ? 1 : 0;
  checkInner(rule, lhs, rhs, lhs[1 - a], rhs[b]);
  Shape result = {lhs[a], rhs[1 - b]};
  checkBroadcastsTo(rule, op.getAddend(), result);
  rule.yield(result);
}

static void slide(ShapeRule &rule, const Shape &input, const Dim &channels,
                  ArrayRef<int64_t> kernel) {
  if (kernel.empty() || input.size() != kernel.size() + 2)
    return rule.fail("has a window of {0} axes, which does not suit {1}",
                     kernel.size(), input);
  auto window = getWindow(rule.op, kernel);
  if (!window)
    return rule.fail("has a malformed kernel, strides, dilations or padding");
  Shape result = {input[0], channels};
  for (auto [axis, size] : llvm::zip(*window, llvm::drop_begin(input, 2))) {
    Dim room = size + (axis.padBefore + axis.padAfter - axis.getSpan());
    if (std::optional<int64_t> constant = size.getConstant()) {
      result.push_back(axis.getOutputSize(*constant));
      // Runtimes disagree on a pool that overhangs by less than a stride.
      if (result.back().is(0) && *constant && !isa<ConvOp>(rule.op))
        result.back() = {};
      else if (axis.getOutputSize(*constant) < (*constant ? 1 : 0))
        rule.fail("has a window of {0}, which is larger than its input {1}",
                  axis.getSpan(), input);
    } else if (axis.same != WindowAxis::Same::No) {
      result.push_back(
          rule.symbols.floorDiv(size + axis.stride - 1, axis.stride));
    } else {
      result.push_back(axis.ceilMode && axis.stride > 1
                           ? Dim()
                           : rule.symbols.floorDiv(room, axis.stride) + 1);
    }
  }
  rule.yield(result);
}

static void infer(ShapeRule &rule, ConvOp op, const Shape &input) {
  const Shape *filter = rule.shape(op.getFilter());
  if (!filter)
    return;
  if (input.size() < 3 || filter->size() != input.size())
    return rule.fail("cannot convolve {0} with a filter of {1}", input,
                     *filter);
  auto groups = static_cast<int64_t>(op.getGroup());
  if (groups < 1 || filter->front().getConstant().value_or(0) % groups)
    return rule.fail("cannot split {0} filters into {1} groups",
                     filter->front(), groups);
  if (Dim expected = (*filter)[1] * groups; input[1].differs(expected))
    return rule.fail("is given {0} channels, but its filter expects {1}",
                     input[1], expected);
  checkPerChannel(rule, op.getBias(), filter->front());
  ShapeFacts spatial{Shape(llvm::drop_begin(*filter, 2))};
  std::optional<Index> kernel = spatial.getStaticShape();
  if (!kernel)
    return;
  if (auto stated = op.getKernelShape(); stated && *stated != ArrayRef(*kernel))
    return rule.fail("has a kernel_shape unlike its filter of {0}", *filter);
  slide(rule, input, filter->front(), *kernel);
}

void amp::inferComputeShape(ShapeRule &rule) {
  Operation *op = rule.op;
  if (op->hasTrait<Pointwise>())
    return inferPointwise(rule);
  const Shape *first =
      op->getNumOperands() ? rule.shape(op->getOperand(0)) : nullptr;
  if (!first)
    return;
  const Shape &input = *first;
  if (op->hasTrait<Reduction>())
    return inferReduction(rule, input);

  Dim channels = input.size() > 1 ? input[1] : Dim(1);
  TypeSwitch<Operation *>(op)
      .Case<MatmulOp, GemmOp, ConvOp>([&](auto op) { infer(rule, op, input); })
      .Case<MaxPoolOp, AveragePoolOp>([&](auto op) {
        slide(rule, input, channels,
              op.getKernelShape().value_or(ArrayRef<int64_t>()));
      })
      .Case<GlobalMaxPoolOp, GlobalAveragePoolOp>([&](auto) {
        if (input.size() < 2)
          return rule.fail("needs a batch and channels, but is given {0}",
                           input);
        Shape result = {input[0], channels};
        result.resize(input.size(), 1);
        rule.yield(result);
      })
      .Case<ArgMaxOp, ArgMinOp>([&](auto op) {
        reduce(rule, input, static_cast<int64_t>(op.getAxis()),
               op.getKeepdims());
      })
      .Case<SoftmaxOp, LogSoftmaxOp>([&](auto op) {
        rule.axis(op.getAxis(), input.size());
        rule.yield(input);
      })
      .Case<LayerNormOp, RmsNormOp>([&](auto norm) {
        rule.axis(norm.getAxis(), input.size());
        for (Value operand : op->getOperands().drop_front())
          checkBroadcastsTo(rule, operand, input);
        rule.yield(input);
      })
      .Case<BatchNormOp, InstanceNormOp>([&](auto) {
        if (input.size() < (isa<BatchNormOp>(op) ? 1 : 3))
          return rule.fail("cannot normalise {0}", input);
        for (Value operand : op->getOperands().drop_front())
          checkPerChannel(rule, operand, channels);
        rule.yield(input);
      });
}
