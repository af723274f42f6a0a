#include "Kernels/Kernel.h"

using namespace mlir;

namespace amp::codegen {

RowNest::RowNest(const KernelSpec &spec)
    : space(getRowSpace(spec.rowOps.front())), result(getShape(spec.value)) {
  for (int64_t axis : getAxisOrder(spec.layout, std::ssize(space.shape))) {
    bool along = llvm::is_contained(space.axes, axis);
    (along ? alongRow : acrossRows).push_back(axis);
    if (space.shape[axis] != 1)
      contiguous = along;
  }
}

Index RowNest::getRow(IndexAlgebra &algebra, const Expr &number) const {
  Index index(space.shape.size());
  algebra.delinearize(number, space.shape, acrossRows, index);
  return index;
}

Index RowNest::getElement(IndexAlgebra &algebra, Index row,
                          const Expr &column) const {
  algebra.delinearize(column, space.shape, alongRow, row);
  return row;
}

Index RowNest::getReduced(const Index &row) const {
  if (result.size() == row.size())
    return row;
  Index reduced;
  for (auto [axis, expr] : llvm::enumerate(row))
    if (!llvm::is_contained(space.axes, static_cast<int64_t>(axis)))
      reduced.push_back(expr);
  return reduced;
}

Index getVisited(IndexAlgebra &algebra, const KernelSpec &spec,
                 const Expr &flat) {
  Index index(getRank(spec.value));
  algebra.delinearize(flat, getShape(spec.value),
                      getAxisOrder(spec.layout, getRank(spec.value)), index);
  return index;
}

void emitStores(Elements &elements, const KernelSpec &spec,
                ArrayRef<Index> indices) {
  Scalars results;
  for (const Index &index : indices)
    results.push_back(elements.get(spec.value, index));
  for (auto [result, index] : llvm::zip(results, indices))
    elements.builder.store(result, spec.out, index, getElementType(spec.value));
}

KernelModule::KernelModule(MLIRContext *context, const CodegenOptions &options)
    : options(options), module(ModuleOp::create(UnknownLoc::get(context))),
      functions(options.target.kind == rt::DeviceKind::Cuda
                    ? startCudaModule(*module)
                    : module->getBody()) {}

rt::KernelStep KernelModule::add(const KernelSpec &spec, Storage &storage) {
  EmittedKernel kernel = options.target.kind == rt::DeviceKind::Cuda
                             ? emitCudaKernel(spec, storage, options.exact)
                             : emitCpuKernel(spec, storage, options.exact);
  std::string text;
  llvm::raw_string_ostream stream(text);
  kernel.function->print(
      stream, OpPrintingFlags().useLocalScope().printGenericOpForm());

  std::string name = (spec.rowOps.empty() ? "loop_" : "rows_") +
                     std::to_string(symbols.size());
  auto [entry, isNew] = symbols.try_emplace(text, name);
  if (isNew) {
    SymbolTable::setSymbolName(*kernel.function, name);
    functions->push_back(kernel.function.release());
  }
  kernel.step.symbol = entry->second;
  return std::move(kernel.step);
}

} // namespace amp::codegen
