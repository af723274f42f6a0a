// What the passes share.
#pragma once

#include "amp/Dialect/Functions.h"
#include "amp/Passes/KeptAnalyses.h"
#include "amp/Passes/Passes.h"

namespace amp {

/// The amp dialect, and the models of MLIR's own.
void addPassDependencies(mlir::DialectRegistry &registry);

/// A pass over each function of a module. `Derived` has `kArgument`,
/// `kDescription` and `LogicalResult run(func::FuncOp)`.
template <typename Derived>
struct FunctionPass
    : mlir::PassWrapper<Derived, mlir::OperationPass<mlir::ModuleOp>> {
  llvm::StringRef getArgument() const override { return Derived::kArgument; }
  llvm::StringRef getDescription() const override {
    return Derived::kDescription;
  }
  void getDependentDialects(mlir::DialectRegistry &registry) const override {
    addPassDependencies(registry);
  }
  void runOnOperation() override {
    for (mlir::func::FuncOp function : getFunctions(this->getOperation()))
      if (mlir::failed(static_cast<Derived *>(this)->run(function)))
        this->signalPassFailure();
  }
  /// A pass that calls this must leave the result true.
  KeptAnalyses &keep(mlir::func::FuncOp function) {
    this->template markAnalysesPreserved<KeptAnalyses>();
    return this->template getChildAnalysis<KeptAnalyses>(function);
  }
};

enum class ExistingCasts : uint8_t { Keep, PlaceAfresh };

/// Gives each slot its type, and each use a value of the type that it then
/// needs: one cast for each value and type, or for a constant, a conversion.
void applyTypes(mlir::func::FuncOp function, const TypeGraph &graph,
                llvm::ArrayRef<mlir::Type> types, ExistingCasts existing);

/// Writes inferred sizes into the types of results, the function's too.
void refineTypes(mlir::func::FuncOp function, const ShapeAnalysis &shapes);

} // namespace amp
