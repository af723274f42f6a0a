// Builds one kernel's body: loops, indices, loads and stores.
#pragma once

#include "Kernels/Index.h"
#include "Kernels/Scalar.h"

namespace amp::codegen {

class KernelBuilder : public mlir::ImplicitLocOpBuilder, public IndexAlgebra {
public:
  explicit KernelBuilder(mlir::MLIRContext *context);

  /// The code so far. Its block has a pointer for each of `getArguments()`,
  /// after any parameters that were added first.
  mlir::Region &getBody() { return body; }
  const std::vector<rt::KernelArgument> &getArguments() const {
    return arguments;
  }

  /// Ends the code, and moves it into an `llvm.func` that is in no module.
  Operation *takeHostFunction(llvm::StringRef name);

  /// As an i64.
  Scalar emit(const Expr &expr);
  /// Whether `expr` is in [0, extent).
  Scalar isWithin(const Expr &expr, int64_t extent);

  Scalar load(const rt::View &view, const Index &index, Type element);
  void store(Scalar scalar, const rt::View &view, const Index &index,
             Type element);

  using LoopBody = llvm::function_ref<Scalars(Scalar, const Scalars &)>;
  /// Passes the state through the body for each counter, and returns the last.
  Scalars loop(Scalar begin, Scalar end, int64_t step, const Scalars &state,
               LoopBody emitBody);
  using FoldBody = llvm::function_ref<Scalars(const Expr &, const Scalars &)>;
  /// A loop over [0, count), which is unrolled if it is no longer than
  /// `unroll`.
  Scalars fold(int64_t count, int64_t unroll, Scalars state, FoldBody emitBody);
  /// Runs only the side that is chosen.
  Scalar branch(Scalar condition, Type element,
                llvm::function_ref<Scalar()> ifTrue,
                llvm::function_ref<Scalar()> ifFalse);
  void when(Scalar condition, llvm::function_ref<void()> emitBody);

  /// Emits an element of a tensor, unless code in scope has done so.
  Scalar remember(Value tensor, const Index &index,
                  llvm::function_ref<Scalar()> emitElement);

  /// The offsets of the loads so far from the largest array.
  ArrayRef<Expr> getMainLoads() const { return mainLoads; }

  /// Starts to note the divisions of `counter`, a variable, that are emitted.
  void watch(const Expr &counter) { watched = counter; }
  /// The greatest common divisor of what it was divided by, or 0. Runs of this
  /// length need no division.
  int64_t getWatchedPeriod() const { return period; }

private:
  /// What has been emitted in one block, and so can be used in those inside it.
  struct Scope {
    llvm::DenseMap<unsigned, Value> atoms;
    std::map<std::pair<const void *, Index>, Scalar> elements;
  };

  void inBlock(mlir::Block *block, llvm::function_ref<Scalars()> emitBody);
  Scalar emitSum(const Expr &expr);
  Scalar emitAtom(unsigned number);
  int64_t findPeriod(unsigned number) const;
  /// A pointer, and its alignment.
  std::pair<Value, unsigned> emitAddress(const rt::View &view,
                                         const Index &index, Type element,
                                         bool writes);

  mlir::Region body;
  std::vector<rt::KernelArgument> arguments;
  SmallVector<Value> pointers;
  std::vector<Scope> scopes;
  Expr watched;
  int64_t period = 0;
  std::vector<Expr> mainLoads;
  int64_t mainLoadSpan = 0;
};

} // namespace amp::codegen
