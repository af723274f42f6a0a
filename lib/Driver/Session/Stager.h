// Runs what no single plan can: as plans on a device, with the host between.
#pragma once

#include "Execute/Interpreter.h"
#include "amp/Codegen/Codegen.h"
#include "amp/Runtime/Backend.h"

namespace amp {

/// A function that is cut into pieces, each compiled when it is reached. It
/// must outlive neither its stager nor its function.
class StagedFunction {
public:
  virtual ~StagedFunction() = default;

  /// As Interpreter::run.
  virtual mlir::FailureOr<std::vector<TensorRef>>
  run(llvm::ArrayRef<TensorRef> inputs) = 0;

  /// What the last run did on the host, and the slower routes of its plans.
  virtual std::vector<std::string> getNotes() const = 0;
  /// Whether the last run took no plan at all.
  virtual bool ranOnHostAlone() const = 0;
  /// Over all runs.
  virtual double getCompileMilliseconds() const = 0;
};

/// Holds the host's kernels, which staged functions share.
class Stager {
public:
  static std::unique_ptr<Stager> create(mlir::MLIRContext &context,
                                        rt::Backend &backend,
                                        const CodegenOptions &options,
                                        int threads);
  virtual ~Stager() = default;

  /// The interpreter must be able to run `function`, which is not changed.
  virtual std::unique_ptr<StagedFunction>
  stage(mlir::func::FuncOp function) = 0;
};

} // namespace amp
