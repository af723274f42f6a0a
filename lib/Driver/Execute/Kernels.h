// Arithmetic on arrays, by the code generator's span kernels.
#pragma once

#include "Execute/Array.h"
#include "amp/Codegen/SpanKernel.h"
#include "llvm/ADT/StringMap.h"

namespace amp::exec {

/// An op's name and the attributes that its arithmetic depends on.
struct Formula {
  llvm::StringRef name;
  llvm::SmallVector<mlir::NamedAttribute, 2> attributes;

  Formula(const char *name) : name(name) {}
  /// The op's own, or with its attributes under another name.
  explicit Formula(mlir::Operation *op, llvm::StringRef otherName = {});
};

/// Identifies what a cache holds by the bytes of what it was made from.
class CacheKey {
public:
  template <typename T>
  void add(const T &value) {
    bytes.append(reinterpret_cast<const char *>(&value),
                 reinterpret_cast<const char *>(&value) + sizeof(T));
  }
  void add(const Formula &formula);
  llvm::StringRef get() const { return bytes; }

  llvm::SmallString<256> bytes;
};

/// Compiles a kernel once for each formula and set of element types.
class Kernels {
public:
  explicit Kernels(mlir::MLIRContext &context) : context(context) {}

  using Operands = ArrayRef<std::optional<Array>>;
  /// Applies a pointwise op, with broadcasting. The result has the first
  /// operand's type unless another is given.
  Array map(const Formula &formula, Operands operands,
            std::optional<DType> type = {});
  /// Applies a reduction or normalisation to the rows along `axes`, which
  /// ascend. Later operands broadcast to the first. A reduction drops the axes.
  Array mapRows(const Formula &formula, Operands operands,
                ArrayRef<int64_t> axes, DType type);

  size_t size() const { return compiled.size(); }

private:
  const codegen::SpanKernel &get(const Formula &formula, Operands operands,
                                 DType type);

  mlir::MLIRContext &context;
  llvm::StringMap<codegen::SpanKernel> compiled;
};

} // namespace amp::exec
