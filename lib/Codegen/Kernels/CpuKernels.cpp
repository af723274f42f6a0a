// The loops of CPU kernels. LLVM vectorises the innermost.
#include "Kernels/Kernel.h"

#include <numeric>

using namespace mlir;

namespace amp::codegen {
namespace {

/// The elements in a work item: enough to be worth handing to a thread.
constexpr int64_t kItemElements = 4096;

class CpuKernel {
public:
  CpuKernel(const KernelSpec &spec, Storage &storage, bool exact)
      : spec(spec), b(spec.value.getContext()), elements(b, storage, exact),
        begin{&b, b.getBody().addArgument(b.getI64Type(), b.getLoc())},
        end{&b, b.getBody().addArgument(b.getI64Type(), b.getLoc())} {}

  /// Visits the elements in runs of this length. Returns a shorter one if that
  /// would take a division out of the inner loop.
  int64_t emitRuns(int64_t length) {
    int64_t runs = getCount(getShape(spec.value)) / length;
    int64_t pieces = llvm::divideCeilSigned(length, kItemElements);
    forEachTask(runs * pieces, length, [&](const Expr &task) {
      IndexAlgebra::Division at = b.divide(task, pieces);
      Scalar first = b.emit(at.remainder * kItemElements),
             last = b.emit(length);
      if (pieces > 1)
        last = minimum(first + b.emit(kItemElements), last);
      b.loop(first, last, 1, {}, [&](Scalar counter, const Scalars &) {
        Expr column = b.variable(length, counter.value);
        b.watch(column);
        emitStores(elements, spec,
                   getVisited(b, spec, at.quotient * length + column));
        return Scalars();
      });
    });
    int64_t shorter = std::gcd(length, b.getWatchedPeriod());
    return shorter > 1 ? shorter : length;
  }

  void emitRows() {
    RowNest nest(spec);
    forEachTask(nest.getRowCount(), nest.getLength(), [&](const Expr &number) {
      Index row = nest.getRow(b, number);
      auto foldRow = [&](const Scalars &identity, auto read, auto combine) {
        return b.fold(nest.getLength(), 1, identity,
                      [&](const Expr &column, const Scalars &state) {
                        return combine(state,
                                       read(nest.getElement(b, row, column)));
                      });
      };
      for (Operation *op : spec.rowOps)
        elements.enterRow(op, foldRow);
      if (!nest.storesRows())
        return emitStores(elements, spec, nest.getReduced(row));
      b.fold(nest.getLength(), 1, {}, [&](const Expr &column, const Scalars &) {
        emitStores(elements, spec, nest.getElement(b, row, column));
        return Scalars();
      });
    });
  }

  EmittedKernel finish() {
    rt::KernelStep step;
    step.arguments = b.getArguments();
    step.workItems = workItems;
    return {b.takeHostFunction("kernel"), std::move(step)};
  }

private:
  /// Shares out tasks of about `size` elements each as work items.
  void forEachTask(int64_t count, int64_t size,
                   function_ref<void(const Expr &)> emitTask) {
    int64_t perItem =
        llvm::divideCeilSigned(kItemElements, std::max<int64_t>(size, 1));
    workItems = llvm::divideCeilSigned(count, perItem);
    Scalar first = begin * b.emit(perItem);
    Scalar last = minimum(end * b.emit(perItem), b.emit(count));
    b.loop(first, last, 1, {}, [&](Scalar task, const Scalars &) {
      emitTask(b.variable(count, task.value));
      return Scalars();
    });
  }

  const KernelSpec &spec;
  KernelBuilder b;
  Elements elements;
  Scalar begin, end;
  int64_t workItems = 0;
};

} // namespace

EmittedKernel emitCpuKernel(const KernelSpec &spec, Storage &storage,
                            bool exact) {
  if (!spec.rowOps.empty()) {
    CpuKernel kernel(spec, storage, exact);
    kernel.emitRows();
    return kernel.finish();
  }
  // Only emitting the body shows what its operands divide the index by.
  int64_t length = getCount(getShape(spec.value));
  while (true) {
    CpuKernel kernel(spec, storage, exact);
    int64_t better = kernel.emitRuns(length);
    if (better == length)
      return kernel.finish();
    length = better;
  }
}

} // namespace amp::codegen
