// The ops that choose, clamp or load the index at which they read.
#include "Kernels/Elements.h"
#include "amp/Dialect/Constants.h"
#include "llvm/ADT/TypeSwitch.h"

#include <numeric>

using namespace mlir;

namespace amp::codegen {
namespace {

/// The element at `index` of `parts`, laid end to end along `axis`.
Scalar concatenate(Elements &elements, ValueRange parts, int64_t axis,
                   const Index &index) {
  KernelBuilder &b = elements.builder;
  Value first = parts.front();
  int64_t size = getShape(first)[axis];
  auto readFirst = [&] { return elements.get(first, index); };
  auto readRest = [&] {
    Index shifted = index;
    shifted[axis].constant -= size;
    return concatenate(elements, parts.drop_front(), axis, shifted);
  };
  auto [min, max] = b.getRange(index[axis]);
  if (parts.size() == 1 || max < size)
    return readFirst();
  if (size == 0 || min >= size)
    return readRest();
  return b.branch(b.isWithin(index[axis], size), getElementType(first),
                  readFirst, readRest);
}

/// The same without a branch: it loads from every part, and keeps one. Loads of
/// neighbours can then merge, as whole groups of them are clamped alike.
Scalar concatenateLoads(Elements &elements, ValueRange parts, int64_t axis,
                        Index index) {
  KernelBuilder &b = elements.builder;
  int64_t group = 8;
  for (Value part : parts)
    group = std::gcd(group, getShape(part)[axis]);
  auto [position, within] = b.divide(index[axis], group);
  std::optional<Scalar> chosen;
  for (Value part : parts) {
    int64_t size = getShape(part)[axis] / group;
    index[axis] = b.clamp(position, size) * group + within;
    Scalar loaded = elements.get(part, index);
    chosen =
        chosen ? choose(b.isWithin(position, size), loaded, *chosen) : loaded;
    position = position - size;
  }
  return *chosen;
}

/// Counts a negative index from the end, and clamps what is still outside.
Expr loadPosition(Elements &elements, Value indices, const Index &index,
                  int64_t size) {
  KernelBuilder &b = elements.builder;
  if (std::optional<double> fixed = getUniformReal(indices)) {
    auto limit = static_cast<double>(size);
    double position = std::min(*fixed < 0 ? *fixed + limit : *fixed, limit - 1);
    return static_cast<int64_t>(std::max(position, 0.0));
  }
  Scalar position = convert(elements.get(indices, index), b.getI64Type());
  position = choose(isNegative(position), position + b.emit(size), position);
  position = minimum(maximum(position, b.emit(0)), b.emit(size - 1));
  return b.variable(size, position.value);
}

Scalar gather(Elements &elements, GatherOp op, const Index &index) {
  Value input = op.getInput();
  int64_t axis = wrapAxis(static_cast<int64_t>(op.getAxis()), input);
  auto begin = index.begin() + axis, end = begin + getRank(op.getIndices());
  Index source(index.begin(), begin);
  source.push_back(loadPosition(elements, op.getIndices(), Index(begin, end),
                                getShape(input)[axis]));
  source.insert(source.end(), end, index.end());
  return elements.get(input, source);
}

Scalar gatherElements(Elements &elements, GatherElementsOp op,
                      const Index &index) {
  Value input = op.getInput();
  int64_t axis = wrapAxis(static_cast<int64_t>(op.getAxis()), input);
  Index source;
  for (auto [expr, size] : llvm::zip(index, getShape(input)))
    source.push_back(elements.builder.clamp(expr, size));
  source[axis] =
      loadPosition(elements, op.getIndices(), index, getShape(input)[axis]);
  return elements.get(input, source);
}

/// The padding before each axis, then that after each.
rt::Dims getPads(PadOp op) {
  int64_t rank = getRank(op.getInput());
  rt::Dims all(2 * rank);
  if (isEmpty(op.getPads()))
    return all;
  SmallVector<int64_t> pads = getInts(getConstant(op.getPads())), axes;
  if (op.getAxes() && !isEmpty(op.getAxes()))
    axes = getInts(getConstant(op.getAxes()));
  int64_t count = std::ssize(pads) / 2;
  for (int64_t i = 0; i < count; ++i) {
    int64_t axis = axes.empty() ? i : wrapAxis(axes[i], op.getInput());
    all[axis] = pads[i];
    all[rank + axis] = pads[count + i];
  }
  return all;
}

/// The position in [0, size) whose element a mode repeats at `position`.
Expr foldInside(KernelBuilder &b, StringRef mode, const Expr &position,
                int64_t size) {
  auto [min, max] = b.getRange(position);
  if (size <= 1 || (min >= 0 && max < size) ||
      (mode != "wrap" && mode != "reflect"))
    return b.clamp(position, size);
  if (mode == "wrap")
    return b.divide(position, size).remainder;
  int64_t period = 2 * (size - 1);
  Expr phase = b.divide(position, period).remainder;
  return b.variable(size, minimum(b.emit(phase), b.emit(period - phase)).value);
}

Scalar pad(Elements &elements, PadOp op, const Index &index) {
  KernelBuilder &b = elements.builder;
  Shape shape = getShape(op.getInput());
  rt::Dims pads = getPads(op);
  Scalar inside = makeInteger(b, b.getI1Type(), 1);
  Index source;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    // Negative pads crop first, and the mode sees only what is left.
    int64_t before = pads[axis], after = pads[shape.size() + axis];
    int64_t first = std::max<int64_t>(-before, 0);
    int64_t size = shape[axis] - first - std::max<int64_t>(-after, 0);
    Expr position = index[axis] - (before + first);
    source.push_back(
        size > 0 ? foldInside(b, op.getMode(), position, size) + first : 0);
    if (op.getMode() == "constant")
      inside = inside & b.isWithin(position, std::max<int64_t>(size, 0));
  }
  Scalar value = elements.get(op.getInput(), source);
  if (op.getMode() != "constant")
    return value;
  return choose(inside, value,
                op.getFill() ? elements.getOnly(op.getFill()) : value.like(0));
}

} // namespace

Scalar emitMovement(Elements &elements, Operation *op, const Index &index) {
  return TypeSwitch<Operation *, Scalar>(op)
      .Case([&](ConcatOp concat) {
        int64_t axis = wrapAxis(static_cast<int64_t>(concat.getAxis()), concat);
        if (elements.mergesLoads &&
            llvm::all_of(op->getOperands(), [&](Value part) {
              return !isEmpty(part) && elements.storage.findAlias(part);
            }))
          return concatenateLoads(elements, op->getOperands(), axis, index);
        return concatenate(elements, op->getOperands(), axis, index);
      })
      .Case([&](GatherOp each) { return gather(elements, each, index); })
      .Case([&](GatherElementsOp each) {
        return gatherElements(elements, each, index);
      })
      .Case([&](PadOp each) { return pad(elements, each, index); });
}

} // namespace amp::codegen
