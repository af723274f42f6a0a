// The bytes and FLOPs of steps, for profiles.
#include "Steps/Operands.h"
#include "Steps/PlanBuilder.h"

namespace amp::codegen {
namespace {

int64_t countFlops(const rt::MatmulStep &step) {
  return 2 * getCount(step.out.dims) * step.lhs.dims[2];
}

int64_t countFlops(const rt::ConvStep &step) {
  return 2 * getCount(step.out.dims) *
         getCount(Shape(step.filter.dims).drop_front());
}

int64_t countFlops(const rt::AttentionStep &step) {
  return 2 * getCount(Shape(step.out.dims).drop_back()) * step.key.dims[2] *
         (step.key.dims[3] + step.value.dims[3]);
}

template <typename LibraryStep>
void countWork(rt::Step &step, LibraryStep &work) {
  forEachView(work,
              [&](const rt::View &view) { step.bytes += countBytes(view); });
  step.flops = countFlops(work);
}

void countWork(rt::Step &, rt::KernelStep &) {}

} // namespace

int64_t countBytes(const rt::View &view) {
  int64_t bytes = rt::byteWidth(view.type);
  for (auto [size, stride] : llvm::zip(view.dims, view.strides))
    bytes *= stride == 0 ? 1 : size;
  return bytes;
}

void countKernelWork(rt::Step &step, const Group &group, Value value,
                     Storage &storage) {
  // How many elements of each value are needed: a slice or a gather skips some.
  llvm::DenseMap<Value, int64_t> needed = {{value, getCount(getShape(value))}};
  for (Operation *op : llvm::reverse(group.ops)) {
    int64_t results = 0;
    for (Value result : op->getResults())
      results += needed.lookup(result);
    if (results == 0)
      continue;
    OpKind kind = getKind(op);
    bool folds = kind == OpKind::Window || kind == OpKind::Row;
    for (Value operand : getDataOperands(op)) {
      int64_t size = getCount(getShape(operand));
      needed[operand] =
          std::min(size, needed[operand] + (folds ? size : results));
    }
    if (folds)
      step.flops += std::max(results, getCount(getShape(op->getOperand(0))));
    else if (kind == OpKind::Pointwise && !mlir::isa<CastOp>(op))
      step.flops += results;
  }
  for (auto [source, count] : needed)
    if (std::optional<rt::View> view = storage.find(source))
      step.bytes +=
          std::min(countBytes(*view), count * rt::byteWidth(view->type));
}

void countLibraryWork(rt::Step &step) {
  std::visit([&](auto &work) { countWork(step, work); }, step.work);
}

} // namespace amp::codegen
