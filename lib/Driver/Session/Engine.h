// Makes a model ready to run: as one plan on a device, as plans with the host
// between them, or in the interpreter.
#pragma once

#include "Execute/Interpreter.h"
#include "Samples.h"
#include "Session/Stager.h"
#include "amp/Driver/Session.h"

namespace amp {

/// A model made ready for inputs of one set of shapes. It must outlive neither
/// its engine nor its function.
class Program {
public:
  /// Puts a plan on its device. It comes before the first run.
  mlir::LogicalResult load();
  /// Takes what bindSample gives for `inputs`.
  mlir::FailureOr<std::vector<TensorRef>> run(llvm::ArrayRef<rt::Tensor> given);
  /// For one plan on the GPU, whose inputs and outputs may lie there too.
  mlir::FailureOr<std::vector<SessionArray>>
  runPlaced(llvm::ArrayRef<rt::PlacedTensor> given, const rt::DeviceIo &io);
  /// Names what `run` gave, leaving out what is no tensor, with a warning.
  std::vector<NamedTensor> nameOutputs(llvm::ArrayRef<TensorRef> results) const;
  /// The slower routes that the last run took.
  std::vector<std::string> getNotes() const;
  /// `backend`, unless the last run was on the host alone.
  const rt::Backend &getLastBackend() const;

  std::vector<rt::Port> inputs;
  rt::Backend *backend = nullptr;
  /// Null unless the model is one plan, and the executable until it is loaded.
  std::shared_ptr<const rt::Plan> plan;
  std::unique_ptr<rt::Executable> executable;
  /// Null unless the model is cut into pieces.
  std::unique_ptr<StagedFunction> staged;

private:
  friend class Engine;
  explicit Program(Job &job) : job(&job) {}

  Job *job;
  std::vector<std::string> outputNames;
  const rt::Backend *host = nullptr;
  Interpreter *interpreter = nullptr;
  mlir::func::FuncOp function;
};

/// Holds the devices and the host's kernels that a job's programs share. Every
/// failure is reported.
class Engine {
public:
  /// Hears where a model is about to run, with notes on why not elsewhere.
  using Listener = std::function<void(const rt::Backend &backend,
                                      llvm::ArrayRef<std::string> notes)>;

  Engine(Job &job, const RunOptions &options, Listener listener)
      : job(job), options(options), listener(std::move(listener)) {}

  /// The device that plans go to. It is opened once.
  mlir::FailureOr<rt::Backend *> openDevice();
  /// Null unless that device is a GPU.
  rt::Backend *getGpu() const { return cuda.get(); }

  /// Changes `function`, which must have been checked with its inputs' shapes.
  mlir::FailureOr<Program> compile(mlir::func::FuncOp function);
  /// As `compile`, but the interpreter runs what plans would have.
  mlir::FailureOr<Program> skipCompiling(mlir::func::FuncOp function);
  mlir::FailureOr<Program> readSavedPlan();

private:
  mlir::FailureOr<rt::Backend *> openCpu();
  mlir::FailureOr<Program> prepareHost(mlir::func::FuncOp function,
                                       std::vector<rt::Port> inputs);
  mlir::FailureOr<Program> interpret(mlir::func::FuncOp function,
                                     std::vector<rt::Port> inputs);
  mlir::FailureOr<Program> stage(mlir::func::FuncOp function,
                                 std::vector<rt::Port> inputs);
  Program adopt(rt::Plan plan, rt::Backend *backend);

  Job &job;
  const RunOptions &options;
  Listener listener;
  std::unique_ptr<rt::Backend> cuda, cpu;
  /// Why CUDA could not be opened, once that has been tried.
  std::optional<std::string> excuse;
  std::unique_ptr<Interpreter> interpreter;
  std::unique_ptr<Stager> stager;
};

/// Gives the function's inputs the sample's shapes, and makes constants of the
/// defaults that it leaves out. With no sample, only the latter.
mlir::LogicalResult fitToSample(Job &job, mlir::func::FuncOp function,
                                const Sample *sample);

} // namespace amp
