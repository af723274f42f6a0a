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
  for (const auto &[cast, out] : spec.casts)
    for (const Index &index : indices)
      elements.builder.store(elements.get(cast, index), out, index,
                             getElementType(cast));
}

std::optional<Crossing> findCrossing(const KernelSpec &spec, Storage &storage,
                                     int64_t shortest) {
  Shape shape = getShape(spec.value);
  auto isLong = [&](int64_t size) { return size >= shortest; };
  if (llvm::count_if(shape, isLong) < 2)
    return std::nullopt;
  // Only emitting an element shows where it is read from.
  KernelBuilder b(spec.value.getContext());
  Index index;
  for (int64_t size : shape)
    index.push_back(b.variable(size, b.emit(0).value));
  Elements(b, storage, /*exact=*/false).get(spec.value, index);
  auto isReadAlong = [&](size_t axis) {
    return [&, axis](const Expr &offset) {
      auto term = offset.terms.find(index[axis].terms.begin()->first);
      return term != offset.terms.end() && term->second == 1;
    };
  };
  std::optional<int64_t> read, write;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (isLong(shape[axis]) && spec.out.strides[axis] == 1)
      write = axis;
    else if (isLong(shape[axis]) && !b.getMainLoads().empty() &&
             llvm::all_of(b.getMainLoads(), isReadAlong(axis)))
      read = axis;
  }
  if (!read || !write || llvm::any_of(b.getMainLoads(), isReadAlong(*write)))
    return std::nullopt;
  return Crossing{*read, *write};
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

  std::string name = (spec.rowOps.empty() ? kernel.family : "rows_").str() +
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
