// amp-opt: converts a model, or acts as mlir-opt does.

#include "CommandLine.h"
#include "amp/Codegen/Codegen.h"
#include "amp/Driver/Tools.h"
#include "amp/Passes/Passes.h"
#include "mlir/IR/AsmState.h"
#include "mlir/Support/FileUtilities.h"
#include "mlir/Support/Timing.h"
#include "mlir/Tools/mlir-opt/MlirOptMain.h"
#include "mlir/Transforms/Passes.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/MemoryBuffer.h"

#include <unistd.h>

using namespace mlir;
using namespace amp;

namespace {
struct Flags : ModelFlags {
  Text output = makeFlag<Text>(
      "o", "OUT", "MODEL's format, .plan or .mlir (default: stdout)");
  Switch checkOnly =
      makeFlag<Switch>("check-only", "", "Only check shapes and types");
};
} // namespace

static LogicalResult readFlags(Flags &flags, ConvertOptions &options) {
  // As for mlir-opt, a pipe stands for a missing file name.
  if (flags.model.empty() && options.addPasses && !isatty(STDIN_FILENO))
    flags.model = "-";
  Arguments given = flags.getArguments();
  collect(flags.output, given);
  collect(flags.checkOnly, given);
  rt::Status status = readConvertOptions(given, options);
  return status.ok() ? success() : complain(status.message());
}

/// --split-input-file and --verify-diagnostics need MLIR's own driver.
static ExitStatus runAsMlirOpt(const ConvertOptions &options,
                               MlirOptMainConfig config,
                               DialectRegistry &registry) {
  if (!options.addPasses)
    config.setPassPipelineSetupFn([&](PassManager &manager) {
      buildMixedPrecisionPipeline(manager, options.policy);
      return success();
    });
  std::string problem, text;
  std::unique_ptr<llvm::MemoryBuffer> input =
      openInputFile(options.path, &problem);
  if (llvm::sys::fs::equivalent(options.path, options.output))
    problem = "writing '" + options.output + "' would overwrite the input";
  if (!problem.empty()) {
    (void)complain(problem);
    return ExitStatus::BadInput;
  }
  llvm::raw_string_ostream printed(text);
  bool toStdout = options.output.empty() || options.output == "-";
  if (failed(MlirOptMain(toStdout ? static_cast<raw_ostream &>(llvm::outs())
                                  : printed,
                         std::move(input), registry, config)))
    return ExitStatus::BadInput;
  if (toStdout)
    return ExitStatus::Done;
  llvm::Error error = llvm::writeToOutput(options.output, [&](raw_ostream &os) {
    os << text;
    return llvm::Error::success();
  });
  return error && failed(complain(toString(std::move(error))))
             ? ExitStatus::BadInput
             : ExitStatus::Done;
}

static ExitStatus runTool(int argc, char **argv) {
  static Flags flags;
  DialectRegistry registry;
  registerDialects(registry);
  registerPasses([] { return flags.getPolicy(); });
  registerCodegenPasses();
  registerPass([] { return createCanonicalizerPass(); });
  registerPass(createCSEPass);
  MlirOptMainConfig::registerCLOptions(registry);
  registerAsmPrinterCLOptions();
  registerMLIRContextCLOptions();
  registerPassManagerCLOptions();
  registerDefaultTimingManagerCLOptions();
  if (failed(parseCommandLine(argc, argv,
                              "Converts a model to mixed precision.\n")))
    return ExitStatus::BadCommandLine;

  MlirOptMainConfig config = MlirOptMainConfig::createFromCLOptions();
  MLIRContext context(MLIRContext::Threading::DISABLED);
  PassManager named(&context, ModuleOp::getOperationName(),
                    PassManager::Nesting::Implicit);
  if (failed(config.setupPassPipeline(named)))
    return ExitStatus::BadCommandLine;
  ConvertOptions options;
  options.endsProcess = true;
  if (!named.empty() ||
      cl::getRegisteredOptions()["pass-pipeline"]->getNumOccurrences())
    options.addPasses = [&](PassManager &manager) {
      return config.setupPassPipeline(manager);
    };
  if (failed(readFlags(flags, options)))
    return ExitStatus::BadCommandLine;

  bool needsOurDriver = !isMlir(options.path) || options.checkOnly ||
                        !options.report.empty() ||
                        !options.inputShapes.empty() || options.minLowShare ||
                        isSavedPlan(options.output) ||
                        findGiven({"policy", "save-policy", "ignore-saved",
                                   "low-io", "calibrate", "verify", "explain"});
  bool needsMlirOpt =
      !config.inputSplitMarker().empty() || config.shouldVerifyDiagnostics() ||
      config.shouldAllowUnregisteredDialects() || config.shouldEmitBytecode() ||
      (options.addPasses && options.output.empty());
  return needsMlirOpt && !needsOurDriver
             ? runAsMlirOpt(options, config, registry)
             : convert(options);
}

int ampOptMain(int argc, char **argv) {
  return guard([&] { return runTool(argc, argv); });
}
