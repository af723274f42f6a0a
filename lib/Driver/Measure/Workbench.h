// Copies of a job's model, in f32 or converted on trial, and runs of them.
#pragma once

#include "Measure/Progress.h"
#include "Measure/SampleSet.h"

#include <map>

namespace amp::measure {

/// An op's number, which is the same in the job's module and in every copy.
using OpId = unsigned;
/// Nothing for constants, terminators and the casts that conversion may move.
std::optional<OpId> getOpId(mlir::Operation *op);

/// The ops to keep in f32, each with the reason.
using Pins = std::map<OpId, std::string>;

/// One form of the model.
struct Variant {
  Variant() = default;
  explicit Variant(mlir::func::FuncOp function);

  /// Null if the module is the job's.
  mlir::OwningOpRef<mlir::ModuleOp> module;
  mlir::func::FuncOp function;
  llvm::DenseMap<OpId, mlir::Operation *> ops;
  PaintLog log;

  /// The low type that an op of any form works in here, or null.
  mlir::Type getLowType(mlir::Operation *op) const;
  bool isPinned(mlir::Operation *op) const;
  void pin(const Pins &pins) const;
};

class Workbench {
public:
  /// Numbers the ops of `function`, the job's entry, while the workbench lives.
  Workbench(Job &job, mlir::func::FuncOp function);
  ~Workbench();

  /// Makes the reference. Fails if the model is wrong, or cannot be run.
  mlir::LogicalResult prepare();

  /// The model as it came, repaired, and with every low type widened to f32.
  const Variant &getReference() const { return reference; }
  /// The model as the default pipeline would leave it.
  mlir::FailureOr<Variant> convert(const Pins &pins,
                                   const PolicyOptions &policy);
  mlir::Type getLowType() const;
  /// Whether an op only moves or picks values, and so rounds none itself.
  bool isExact(mlir::Operation *op) const;

  /// Runs a sample, narrowed for the inputs that are low.
  mlir::FailureOr<std::vector<TensorRef>> run(const Variant &variant,
                                              const SampleSet &samples,
                                              size_t index, Progress &progress,
                                              Interpreter::Observer observer,
                                              Interpreter::Editor editor = {});
  Interpreter &getInterpreter() { return *interpreter; }

  Job &job;

private:
  Variant copy(const Variant &variant) const;
  void shareWeights(mlir::ModuleOp module);

  mlir::func::FuncOp function;
  /// The job's module before any pass, since narrowing cannot be undone.
  Variant original, reference;
  PolicyOptions shippedOptions;
  Policy shipped;
  std::unique_ptr<Interpreter> interpreter;
  /// The weights that trials made, by their types and contents.
  llvm::DenseMap<std::pair<mlir::Type, uint64_t>, mlir::ElementsAttr> weights;
  /// The weights that something else than the latest trial uses.
  llvm::DenseSet<mlir::Attribute> kept;
};

} // namespace amp::measure
