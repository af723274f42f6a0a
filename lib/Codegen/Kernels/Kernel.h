// What a kernel computes, and the module that collects a plan's kernels.
#pragma once

#include "Kernels/Elements.h"
#include "amp/Codegen/Codegen.h"
#include "mlir/IR/BuiltinOps.h"

namespace amp::codegen {

/// Writes every element of `value`, which is not empty, to `out`.
struct KernelSpec {
  Value value;
  rt::View out;
  /// The order in which to visit the elements.
  Layout layout = Layout::RowMajor;
  /// The Row ops on the way to the value, in program order. They share a space.
  SmallVector<Operation *> rowOps;
  /// As in Group.
  int64_t cost = 0;
  /// Whether it reads or writes a low type.
  bool touchesLow = false;
  /// Casts of the value, which it writes as well.
  SmallVector<std::pair<Value, rt::View>, 1> casts;
};

/// Indices for a kernel that works row by row.
class RowNest {
public:
  explicit RowNest(const KernelSpec &spec);

  int64_t getRowCount() const { return space.getRowCount(); }
  int64_t getLength() const { return space.getLength(); }
  /// Whether neighbours in a row are neighbours in memory.
  bool isContiguous() const { return contiguous; }
  /// The size of the innermost axis across the rows.
  int64_t countNeighbours() const {
    return acrossRows.empty() ? 1 : space.shape[acrossRows.back()];
  }
  /// Whether the kernel stores whole rows, and not one element for each.
  bool storesRows() const { return result == space.shape; }

  /// The index of a row's first element.
  Index getRow(IndexAlgebra &algebra, const Expr &number) const;
  Index getElement(IndexAlgebra &algebra, Index row, const Expr &column) const;
  /// Where a row's one element lies in the result.
  Index getReduced(const Index &row) const;

private:
  RowSpace space;
  Shape result;
  /// From the outermost in memory to the innermost.
  rt::Dims acrossRows, alongRow;
  bool contiguous = true;
};

/// The index of the `flat`th element that a kernel without rows visits.
Index getVisited(IndexAlgebra &algebra, const KernelSpec &spec,
                 const Expr &flat);
/// Computes all the elements and then stores them, so that neighbouring loads
/// and stores can merge.
void emitStores(Elements &elements, const KernelSpec &spec,
                ArrayRef<Index> indices);

/// For a kernel that transposes: the axis along which it reads neighbours, and
/// the one along which it writes them.
struct Crossing {
  int64_t read = 0, write = 0;
};
/// Nothing unless both axes have at least `shortest` elements.
std::optional<Crossing> findCrossing(const KernelSpec &spec, Storage &storage,
                                     int64_t shortest);

/// A function in no module yet, and a step that calls it, less the symbol.
struct EmittedKernel {
  mlir::OwningOpRef<Operation *> function;
  rt::KernelStep step;
  /// What its symbol starts with.
  llvm::StringRef family = "loop_";
};
/// An `llvm.func` of the range of work items and the pointers.
EmittedKernel emitCpuKernel(const KernelSpec &spec, Storage &storage,
                            bool exact);
/// A `gpu.func` of the pointers.
EmittedKernel emitCudaKernel(const KernelSpec &spec, Storage &storage,
                             bool exact);
/// Adds to an empty module what CUDA kernels share, and says where they go.
mlir::Block *startCudaModule(mlir::ModuleOp module);

class KernelModule {
public:
  KernelModule(mlir::MLIRContext *context, const CodegenOptions &options);

  /// Kernels with the same code share one function.
  rt::KernelStep add(const KernelSpec &spec, Storage &storage);

  mlir::ModuleOp getModule() { return *module; }
  bool empty() const { return symbols.empty(); }

private:
  CodegenOptions options;
  mlir::OwningOpRef<mlir::ModuleOp> module;
  mlir::Block *functions;
  /// From a function's text to its name.
  llvm::StringMap<std::string> symbols;
};

} // namespace amp::codegen
