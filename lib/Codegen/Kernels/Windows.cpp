// Pools, and the contractions that no library takes.
#include "Kernels/Elements.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace amp::codegen {
namespace {

/// One place of a window.
struct Tap {
  /// Where it is in the window.
  Index offset;
  /// Where it is along each spatial axis of the input, perhaps in the padding.
  Index position;
  /// The nearest element of the input, which is safe to read.
  Index source;
  Scalar isInside;
};

/// Folds the window that gives the result at `index`.
Scalars foldWindow(KernelBuilder &b, Operation *op, const Index &index,
                   const Scalars &state,
                   function_ref<Scalars(const Tap &, const Scalars &)> visit) {
  SmallVector<WindowAxis> window = resolveWindow(op);
  Shape input = getShape(op->getOperand(0));
  rt::Dims kernel;
  for (const WindowAxis &axis : window)
    kernel.push_back(axis.kernel);
  auto visitTap = [&](const Expr &flat, const Scalars &current) {
    Tap tap{b.delinearize(flat, kernel),
            {},
            index,
            makeInteger(b, b.getI1Type(), 1)};
    for (auto [i, axis] : llvm::enumerate(window)) {
      Expr position = index[i + 2] * axis.stride +
                      tap.offset[i] * axis.dilation - axis.padBefore;
      tap.position.push_back(position);
      tap.source[i + 2] = b.clamp(position, input[i + 2]);
      tap.isInside = tap.isInside & b.isWithin(position, input[i + 2]);
    }
    return visit(tap, current);
  };
  return b.fold(getCount(kernel), kMaxUnrolledTaps, state, visitTap);
}

Scalar maxPool(Elements &elements, MaxPoolOp op, const Index &index) {
  Scalar lowest = makeLowest(elements.builder, getElementType(op.getInput()));
  auto visit = [&](const Tap &tap, const Scalars &best) {
    Scalar x = elements.get(op.getInput(), tap.source);
    return Scalars{maximum(best[0], choose(tap.isInside, x, lowest))};
  };
  return foldWindow(elements.builder, op, index, {lowest}, visit)[0];
}

Scalar averagePool(Elements &elements, AveragePoolOp op, const Index &index) {
  KernelBuilder &b = elements.builder;
  Scalar zero = toReal(makeNumber(b, getElementType(op.getInput()), 0));
  SmallVector<WindowAxis> window = resolveWindow(op);
  Shape sizes = getShape(op.getInput()).drop_front(2);
  // With ceil_mode a window may pass the padding too, and that never counts.
  auto isInPadded = [&](const Tap &tap) {
    Scalar all = makeInteger(b, b.getI1Type(), 1);
    for (auto [position, axis, size] : llvm::zip(tap.position, window, sizes))
      all = all & b.isWithin(position + axis.padBefore,
                             axis.padBefore + size + axis.padAfter);
    return all;
  };
  auto visit = [&](const Tap &tap, const Scalars &totals) {
    Scalar x = toReal(elements.get(op.getInput(), tap.source));
    Scalar counts = op.getCountIncludePad() ? isInPadded(tap) : tap.isInside;
    return Scalars{totals[0] + choose(tap.isInside, x, zero),
                   totals[1] + convert(counts, zero.getType())};
  };
  Scalars totals = foldWindow(b, op, index, {zero, zero}, visit);
  return totals[0] / totals[1];
}

Scalar sumOver(KernelBuilder &b, Operation *op, int64_t count,
               function_ref<Scalar(const Expr &)> term) {
  Scalar zero = makeNumber(b, getElementType(op->getResult(0)), 0);
  return b.fold(count, 1, {zero}, [&](const Expr &k, const Scalars &sum) {
    return Scalars{accumulate(sum[0], term(k))};
  })[0];
}

Scalar convolve(Elements &elements, ConvOp op, const Index &index) {
  KernelBuilder &b = elements.builder;
  Shape filter = getShape(op.getFilter());
  int64_t filtersInGroup = filter[0] / static_cast<int64_t>(op.getGroup());
  Expr firstChannel = b.divide(index[1], filtersInGroup).quotient * filter[1];
  Scalar zero = makeNumber(b, getElementType(op.getResult()), 0);
  Scalar sum = sumOver(b, op, filter[1], [&](const Expr &channel) {
    auto visit = [&](const Tap &tap, const Scalars &partial) {
      Index source = tap.source, weight = {index[1], channel};
      source[1] = firstChannel + channel;
      llvm::append_range(weight, tap.offset);
      Scalar x =
          choose(tap.isInside, elements.get(op.getInput(), source), zero);
      return Scalars{partial[0] + x * elements.get(op.getFilter(), weight)};
    };
    return foldWindow(b, op, index, {zero}, visit)[0];
  });
  return op.getBias() ? sum + elements.get(op.getBias(), {index[1]}) : sum;
}

Scalar multiply(Elements &elements, MatmulOp op, const Index &index) {
  // A vector has no axis of its own in the result.
  Index batch = index;
  auto takeAxisOf = [&](Value operand) {
    Expr last;
    if (getRank(operand) > 1) {
      last = batch.back();
      batch.pop_back();
    }
    return last;
  };
  Expr column = takeAxisOf(op.getRhs()), row = takeAxisOf(op.getLhs());
  auto term = [&](const Expr &k) {
    Index left = batch, right = batch;
    llvm::append_values(left, row, k);
    right.push_back(k);
    if (getRank(op.getRhs()) > 1)
      right.push_back(column);
    return elements.getBroadcast(op.getLhs(), left) *
           elements.getBroadcast(op.getRhs(), right);
  };
  return sumOver(elements.builder, op, getShape(op.getLhs()).back(), term);
}

Scalar gemm(Elements &elements, GemmOp op, const Index &index) {
  auto term = [&](const Expr &k) {
    Index left = {index[0], k}, right = {k, index[1]};
    if (op.getTransA())
      std::swap(left[0], left[1]);
    if (op.getTransB())
      std::swap(right[0], right[1]);
    return elements.get(op.getLhs(), left) * elements.get(op.getRhs(), right);
  };
  int64_t depth = getShape(op.getLhs())[op.getTransA() ? 0 : 1];
  Scalar product = sumOver(elements.builder, op, depth, term);

  double alpha = op.getAlpha().convertToDouble();
  double beta = op.getBeta().convertToDouble();
  // Integers that need no scaling stay exact.
  auto scale = [&](Scalar x, double factor) {
    return alpha == 1 && beta == 1 ? x : toReal(x) * factor;
  };
  if (!op.getAddend() || beta == 0)
    return scale(product, alpha);
  return scale(product, alpha) +
         scale(elements.getBroadcast(op.getAddend(), index), beta);
}

} // namespace

Scalar emitWindow(Elements &elements, Operation *op, const Index &index) {
  return TypeSwitch<Operation *, Scalar>(op)
      .Case([&](MaxPoolOp pool) { return maxPool(elements, pool, index); })
      .Case([&](AveragePoolOp pool) {
        return averagePool(elements, pool, index);
      })
      .Case([&](ConvOp conv) { return convolve(elements, conv, index); })
      .Case([&](MatmulOp each) { return multiply(elements, each, index); })
      .Case([&](GemmOp each) { return gemm(elements, each, index); });
}

} // namespace amp::codegen
