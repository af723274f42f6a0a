// Shape rules for pointwise ops, reductions, contractions and pools.

#include "Rule.h"
#include "amp/Dialect/Geometry.h"
#include "amp/Dialect/Names.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace amp;

/// Checks that an operand, if present, broadcasts to `target` and no further.
/// The sizes that it puts in doubt become unknown.
static void checkBroadcastsTo(ShapeRule &rule, Value operand, Shape &target) {
  const Shape *shape = rule.shape(operand);
  if (!shape)
    return;
  Shape before = target;
  bool fits = shape->size() <= target.size();
  for (auto [a, b] : llvm::zip(llvm::reverse(*shape), llvm::reverse(target))) {
    if (a.is(1) ||
        (a.getConstant() ? rule.agree(b, a)
                         : rule.require(SizeCondition::Kind::Broadcasts, b, a)))
      continue;
    fits = false;
    b = {};
  }
  if (!fits)
    rule.fail("cannot broadcast {0} to {1}", *shape, before);
}

void amp::checkPerChannel(ShapeRule &rule, Value operand, Dim &count) {
  const Shape *shape = rule.shape(operand);
  if (!shape || (shape->size() == 1 && rule.agree(count, shape->front())))
    return;
  rule.fail("needs a value for each of {0} channels, but is given {1}", count,
            *shape);
  count = {};
}

/// The most axes that are known of any operand.
static size_t getKnownRank(ShapeRule &rule) {
  size_t rank = 0;
  for (Value operand : rule.op->getOperands())
    rank = std::max(rank, rule.shape(operand) ? rule.shape(operand)->size()
                                              : rule.get(operand).tail.size());
  return rank;
}

static void yieldLastAxes(ShapeRule &rule, const Shape &sizes, bool isWhole) {
  if (isWhole)
    rule.yield(sizes);
  else
    rule.results[0].tail.assign(sizes.begin(), sizes.end());
}

static void inferPointwise(ShapeRule &rule) {
  Shape result;
  bool isRanked = true;
  size_t rank = getKnownRank(rule);
  for (Value operand : rule.op->getOperands()) {
    if (isa<NoneType>(operand.getType()))
      continue;
    isRanked &= rule.shape(operand) != nullptr;
    result = rule.broadcast(result, rule.shapeOr(operand, rank));
  }
  // Where ranks differ, a missing axis may be the mistake.
  rule.survivesError =
      rule.hasFailed() && llvm::all_of(rule.op->getOperands(), [&](Value v) {
        size_t own = rule.shapeOr(v, rank).size();
        return own == rank || own <= 1;
      });
  yieldLastAxes(rule, result, isRanked);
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

/// The outer sizes outlive an error, unless a missing transpose explains it.
static void checkInner(ShapeRule &rule, const Shape &lhs, const Shape &rhs,
                       const Dim &columns, const Dim &rows,
                       ArrayRef<Dim> outer) {
  if (rule.agree(columns, rows))
    return;
  rule.fail("multiplies {0} by {1}, but the inner sizes {2} and {3} differ",
            lhs, rhs, columns, rows);
  rule.survivesError = llvm::none_of(outer, [&](const Dim &size) {
    return size.equals(columns) || size.equals(rows);
  });
}

static void infer(ShapeRule &rule, MatmulOp op) {
  if (!rule.shape(op.getRhs()))
    return;
  const Shape &rhs = *rule.shape(op.getRhs());
  Shape lhs = rule.shapeOr(op.getLhs(), 1);
  if (lhs.empty() || rhs.empty())
    return rule.fail("cannot multiply a scalar");
  size_t left = std::min<size_t>(lhs.size(), 2);
  size_t right = std::min<size_t>(rhs.size(), 2);
  Shape outer;
  if (left == 2)
    outer.push_back(lhs[lhs.size() - 2]);
  if (right == 2)
    outer.push_back(rhs.back());
  checkInner(rule, lhs, rhs, lhs.back(), rhs[rhs.size() - right], outer);
  if (!rule.shape(op.getLhs()))
    return yieldLastAxes(rule, outer, false);
  Shape result = rule.broadcast(ArrayRef(lhs).drop_back(left),
                                ArrayRef(rhs).drop_back(right));
  llvm::append_range(result, outer);
  rule.yield(result);
}

static void infer(ShapeRule &rule, GemmOp op) {
  Shape lhs = rule.shapeOr(op.getLhs(), 2), rhs = rule.shapeOr(op.getRhs(), 2);
  if (lhs.size() != 2 || rhs.size() != 2)
    return rule.fail("needs two matrices, but is given {0} and {1}", lhs, rhs);
  size_t a = op.getTransA() ? 1 : 0, b = op.getTransB() ? 1 : 0;
  Shape result = {lhs[a], rhs[1 - b]};
  rule.survivesError = true;
  checkInner(rule, lhs, rhs, lhs[1 - a], rhs[b], result);
  checkBroadcastsTo(rule, op.getAddend(), result);
  rule.yield(result);
}

static Dim getOutputSize(Symbols &symbols, const WindowAxis &axis,
                         const Dim &size) {
  if (std::optional<int64_t> constant = size.getConstant())
    return axis.getOutputSize(*constant);
  if (axis.same != WindowAxis::Same::No)
    return symbols.floorDiv(size + axis.stride - 1, axis.stride);
  Dim room = size + (axis.padBefore + axis.padAfter - axis.getSpan());
  if (!axis.ceilMode)
    return symbols.floorDiv(room, axis.stride) + 1;
  // A last window that would start in the padding is dropped.
  int64_t slack = std::min(axis.stride - 1, axis.getSpan() - axis.padAfter - 1);
  if (slack >= 0)
    return symbols.floorDiv(room + slack, axis.stride) + 1;
  return {};
}

/// What a window does to a size, beside dividing it by the stride.
static std::string describeWindow(const WindowAxis &axis, const Dim &from,
                                  const Dim &to, const Symbols &symbols) {
  int64_t padding = axis.padBefore + axis.padAfter;
  std::optional<int64_t> gap = (to * axis.stride - from).getConstant();
  if (gap.value_or(0) == 0)
    return {};
  if (std::abs(*gap) < axis.stride)
    return llvm::formatv("rounds {0} / {1} {2} to {3}",
                         symbols.formatOperand(from), axis.stride,
                         *gap < 0 ? "down" : "up", symbols.format(to));
  return llvm::formatv("turns {0} into {1}, with a window of {2} and {3}",
                       symbols.format(from), symbols.format(to), axis.getSpan(),
                       padding ? std::to_string(padding) + " of padding"
                               : "no padding");
}

void amp::slide(ShapeRule &rule, const Shape &input, const Dim &channels,
                ArrayRef<int64_t> kernel) {
  if (kernel.empty() || input.size() != kernel.size() + 2)
    return rule.fail("has a {0}-D window, which does not suit {1}",
                     kernel.size(), input);
  auto window = getWindow(rule.op, kernel);
  if (!window)
    return rule.fail("has a malformed kernel, strides, dilations or padding");
  Shape result = {input[0], channels};
  for (auto [index, axis, size] :
       llvm::enumerate(*window, llvm::drop_begin(input, 2))) {
    axis.stride = rule.getStride(index, axis.stride);
    Dim next = getOutputSize(rule.symbols, axis, size);
    int64_t least = axis.getSpan() - axis.padBefore - axis.padAfter;
    if (next.is(0) && !size.is(0) && !isa<ConvOp>(rule.op) &&
        !rule.op->hasAttr(kStrictAttr)) {
      // Runtimes disagree on a pool that overhangs by less than a stride.
      next = {};
    } else if (next.getConstant().value_or(1) < (size.is(0) ? 0 : 1)) {
      rule.blame(size, least);
      rule.fail("has a window of {0}, which is larger than its input {1}",
                axis.getSpan(), input);
      next = {};
    } else if (!next.getConstant() && least > 1 &&
               axis.same == WindowAxis::Same::No) {
      rule.atLeast(next, 1);
    }
    if (rule.keepsHistory())
      next =
          rule.record(next,
                      {.kind = SizeStep::Kind::Window,
                       .index = static_cast<unsigned>(index),
                       .stride = axis.stride,
                       .how = describeWindow(axis, size, next, rule.symbols)},
                      size);
    result.push_back(next);
  }
  rule.yield(result);
}

void amp::checkChannels(ShapeRule &rule, const Dim &given, const Shape &filter,
                        int64_t groups) {
  if (groups < 1 ||
      !rule.require(SizeCondition::Kind::MultipleOf, filter[0], groups))
    return rule.fail("cannot split {0} filters into {1} groups", filter[0],
                     groups);
  Dim expected = groups == 1
                     ? filter[1]
                     : rule.derive(filter[1] * groups, filter[1],
                                   "{0} groups of {1}", groups, filter[1]);
  if (!rule.agree(given, expected))
    rule.fail("is given {0} channels, but its filter expects {1}", given,
              expected);
}

static void infer(ShapeRule &rule, ConvOp op) {
  if (!rule.shape(op.getFilter()))
    return;
  const Shape &filter = *rule.shape(op.getFilter());
  Shape input = rule.shapeOr(op.getInput(), filter.size());
  if (input.size() < 3 || filter.size() != input.size())
    return rule.fail("cannot convolve {0} with a filter of {1}", input, filter);
  auto groups = static_cast<int64_t>(op.getGroup());
  checkChannels(rule, input[1], filter, groups);
  // A depthwise filter's count is its input's, and channels on another axis
  // show a layout that is wrong as a whole.
  Dim channels = rule.hasFailed() && groups != 1 ? Dim() : filter[0];
  if (rule.hasFailed() && input.back().equals(filter[1] * groups))
    std::fill(input.begin() + 2, input.end(), Dim());
  checkPerChannel(rule, op.getBias(), channels);
  ShapeFacts spatial{Shape(llvm::drop_begin(filter, 2))};
  std::optional<Index> kernel = spatial.getStaticShape();
  if (!kernel)
    return;
  if (auto stated = op.getKernelShape(); stated && *stated != ArrayRef(*kernel))
    return rule.fail("has a kernel_shape unlike its filter of {0}", filter);
  slide(rule, input, channels, *kernel);
  rule.survivesError = true;
}

template <typename Op>
static void inferPool(ShapeRule &rule, Op op) {
  ArrayRef<int64_t> kernel = op.getKernelShape().value_or(ArrayRef<int64_t>());
  Shape input = rule.shapeOr(op.getInput(), kernel.size() + 2);
  slide(rule, input, input.size() > 1 ? input[1] : Dim(1), kernel);
  rule.survivesError = true;
}

template <typename Op>
static void inferLayerNorm(ShapeRule &rule, Op op) {
  bool isRanked = rule.shape(op.getInput()) != nullptr;
  Shape result = rule.shapeOr(op.getInput(), getKnownRank(rule));
  if (isRanked)
    rule.axis(op.getAxis(), result.size());
  for (Value operand : op->getOperands().drop_front())
    checkBroadcastsTo(rule, operand, result);
  rule.survivesError = true;
  yieldLastAxes(rule, result, isRanked);
}

/// The rules that need the rank of the first operand.
static void inferFromRanked(ShapeRule &rule, const Shape &input) {
  Operation *op = rule.op;
  if (op->hasTrait<Reduction>())
    return inferReduction(rule, input);
  TypeSwitch<Operation *>(op)
      .Case<GlobalMaxPoolOp, GlobalAveragePoolOp>([&](auto) {
        if (input.size() < 2)
          return rule.fail("needs a batch and channels, but is given {0}",
                           input);
        Shape result = {input[0], input[1]};
        result.resize(input.size(), 1);
        rule.yield(result);
      })
      .Case<ArgMaxOp, ArgMinOp>([&](auto op) {
        reduce(rule, input, static_cast<int64_t>(op.getAxis()),
               op.getKeepdims());
      })
      .Case<SoftmaxOp, LogSoftmaxOp>([&](auto op) {
        rule.axis(op.getAxis(), input.size());
        rule.survivesError = true;
        rule.yield(input);
      })
      .Case<BatchNormOp, InstanceNormOp>([&](auto) {
        if (input.size() < (isa<BatchNormOp>(op) ? 1 : 3))
          return rule.fail("cannot normalise {0}", input);
        Shape result = input;
        Dim one = 1;
        for (Value operand : op->getOperands().drop_front())
          checkPerChannel(rule, operand, result.size() > 1 ? result[1] : one);
        rule.survivesError = true;
        rule.yield(result);
      });
}

void amp::inferComputeShape(ShapeRule &rule) {
  if (rule.op->hasTrait<Pointwise>())
    return inferPointwise(rule);
  TypeSwitch<Operation *>(rule.op)
      .Case<MatmulOp, GemmOp, ConvOp>([&](auto op) { infer(rule, op); })
      .Case<MaxPoolOp, AveragePoolOp>([&](auto op) { inferPool(rule, op); })
      .Case<LayerNormOp, RmsNormOp>([&](auto op) { inferLayerNorm(rule, op); })
      .Default([&](Operation *op) {
        if (op->getNumOperands() && rule.shape(op->getOperand(0)))
          inferFromRanked(rule, *rule.shape(op->getOperand(0)));
      });
}
