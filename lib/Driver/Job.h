// The steps that converting and running share.
#pragma once

#include "Choices/Chooser.h"
#include "Diagnostics.h"
#include "Measure/Findings.h"
#include "OutputFiles.h"
#include "Report/Census.h"
#include "Report/Outcome.h"
#include "amp/Analysis/PaintLog.h"
#include "amp/Analysis/ShapeCheck.h"
#include "amp/Driver/Driver.h"
#include "amp/Formats/SourceModel.h"

namespace amp {

/// A tool's job owns its process. A library's prints nothing, and leaves
/// signals and MLIR's flags alone.
enum class Caller : uint8_t { Tool, Library };

/// One model on its way through a tool. Every failure is reported.
class Job {
public:
  explicit Job(const ModelOptions &options, Caller caller = Caller::Tool);

  /// For what is no diagnostic: stderr, in a tool.
  llvm::raw_ostream &say() const { return diagnostics.getStream(); }
  mlir::InFlightDiagnostic error(llvm::StringRef path = {});
  /// Fails if the file cannot be read, or an output would replace it.
  mlir::LogicalResult requireInput(llvm::StringRef path);
  mlir::LogicalResult declareReports();

  /// Reads the policy file and the model, and applies --input-shape. If the
  /// default pipeline is to run, the model's saved choices count, and its opset
  /// may be raised.
  mlir::LogicalResult load(bool toConvert = false);
  /// The function to run: the only one, or "main".
  mlir::FailureOr<mlir::func::FuncOp> getEntry();
  /// It also refuses the dialects that can only be converted.
  mlir::FailureOr<mlir::func::FuncOp> getEntryToRun();
  mlir::LogicalResult setInputShape(mlir::func::FuncOp function, unsigned index,
                                    llvm::ArrayRef<int64_t> shape);
  /// Turns the inputs that have a default and are not `given` into constants.
  mlir::LogicalResult
  freezeDefaults(mlir::func::FuncOp function,
                 llvm::function_ref<bool(llvm::StringRef)> given);

  /// Checks shapes and types, and changes nothing. `proves` also fills in
  /// `proof`.
  mlir::LogicalResult check(bool proves = false);
  /// Runs the default pipeline or the given passes, and prints the summary.
  ExitStatus
  transform(const std::function<mlir::LogicalResult(mlir::PassManager &)>
                &addPasses = {});
  mlir::FailureOr<rt::Plan> compile(mlir::func::FuncOp function,
                                    rt::Target target);

  /// Writes the report, if one is wanted, and on success the other outputs.
  ExitStatus finish(ExitStatus status);

  const Caller caller;
  /// Set before `load`: see deferConstants. Only ONNX models are streamed.
  bool streamsWeights = false;
  /// Set before `load` too, where the options ask for none.
  bool needsReport;
  /// With what a policy file adds to them.
  ModelOptions options;
  /// The options' policy, with what a policy file and the model add to it.
  PolicyOptions policy;
  mlir::MLIRContext context;
  Diagnostics diagnostics;
  OutputFiles files;
  /// Null where the input is MLIR.
  std::unique_ptr<SourceModel> source;
  mlir::OwningOpRef<mlir::ModuleOp> module;

  /// The types of the inputs that --input-shape narrowed, as they were.
  llvm::DenseMap<unsigned, mlir::Type> declaredInputs;

  std::optional<ShapeProof> proof;
  Census before, after;
  /// The module before the passes, if the whole outcome is needed.
  Outcome arrival;
  PaintLog paintLog;
  Findings findings;
  Outcome outcome;

private:
  mlir::LogicalResult declareFiles();
  mlir::LogicalResult readModel();
  mlir::LogicalResult applyInputShapes();

  std::unique_ptr<Chooser> chooser = Chooser::create(*this);
};

} // namespace amp
