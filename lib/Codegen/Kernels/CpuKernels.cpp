// The loops of CPU kernels. LLVM vectorises the innermost.
#include "Kernels/Kernel.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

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

  /// Reduces `width` neighbouring rows side by side, so that the loop over them
  /// vectorises. Each stage asks the op for its statistics, and takes a part.
  void emitInterleavedRows(int64_t width) {
    RowNest nest(spec);
    Operation *op = spec.rowOps.front();
    auto pointer = LLVM::LLVMPointerType::get(b.getContext());
    Value totals =
        LLVM::AllocaOp::create(b, pointer, b.getF64Type(), b.emit(width).value);
    forEachTask(
        nest.getRowCount() / width, nest.getLength() * width,
        [&](const Expr &task) {
          using Stage = function_ref<void(const Index &, Value)>;
          auto forEachRow = [&](Type type, Stage stage) {
            b.fold(width, 1, {}, [&](const Expr &lane, const Scalars &) {
              stage(nest.getRow(b, task * width + lane),
                    LLVM::GEPOp::create(b, pointer, type, totals,
                                        ValueRange(b.emit(lane).value)));
              return Scalars();
            });
          };
          Type type = getRegisterType(getElementType(op->getOperand(0)));
          auto load = [&](Value total) {
            return Scalars{{&b, LLVM::LoadOp::create(b, type, total)}};
          };
          forEachRow(type, [&](const Index &, Value total) {
            elements.enterRow(op, [&](const Scalars &identity, auto, auto) {
              LLVM::StoreOp::create(b, identity[0].value, total);
              return identity;
            });
          });
          b.fold(nest.getLength(), 1, {},
                 [&](const Expr &column, const Scalars &) {
                   forEachRow(type, [&](const Index &row, Value total) {
                     elements.enterRow(op, [&](const Scalars &identity,
                                               auto read, auto combine) {
                       LLVM::StoreOp::create(
                           b,
                           combine(load(total),
                                   read(nest.getElement(b, row, column)))[0]
                               .value,
                           total);
                       return identity;
                     });
                   });
                   return Scalars();
                 });
          forEachRow(type, [&](const Index &row, Value total) {
            elements.enterRow(
                op, [&](const Scalars &, auto, auto) { return load(total); });
            emitStores(elements, spec, nest.getReduced(row));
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

/// How many rows to reduce side by side, where they interleave in memory as the
/// channels of a pooled image do. 1 if that does not apply.
int64_t chooseInterleaving(const KernelSpec &spec) {
  // One running sum of more elements would lose digits.
  constexpr int64_t kLongestRow = 65536, kNarrowest = 8, kWidest = 256;
  RowNest nest(spec);
  Operation *op = spec.rowOps.front();
  if (spec.rowOps.size() > 1 || nest.isContiguous() || nest.storesRows() ||
      nest.getLength() > kLongestRow || nest.getLength() == 0 ||
      !isa<ReduceSumOp, ReduceMeanOp, ReduceMaxOp, ReduceMinOp,
           GlobalAveragePoolOp, GlobalMaxPoolOp>(op) ||
      !getElementType(op->getOperand(0)).isFloat())
    return 1;
  for (int64_t width = kWidest; width >= kNarrowest; --width)
    if (nest.countNeighbours() % width == 0)
      return width;
  return 1;
}

} // namespace

EmittedKernel emitCpuKernel(const KernelSpec &spec, Storage &storage,
                            bool exact) {
  if (!spec.rowOps.empty()) {
    CpuKernel kernel(spec, storage, exact);
    if (int64_t width = chooseInterleaving(spec); width > 1)
      kernel.emitInterleavedRows(width);
    else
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
