// The jobs that the tools do: options in, exit status out.
#pragma once

#include "amp/Analysis/Policy.h"
#include "amp/Runtime/Plan.h"
#include "mlir/Pass/PassManager.h"

namespace amp {

enum class ExitStatus : uint8_t {
  Done = 0,
  /// The model or data is wrong or unreadable.
  BadInput = 1,
  BadCommandLine = 2,
  /// A requested tolerance or share was missed.
  Missed = 3,
};

/// What both tools do to a model.
struct ModelOptions {
  std::string path;
  std::vector<std::pair<std::string, rt::Dims>> inputShapes;
  PolicyOptions policy;
  bool repairOnly = false;
  std::optional<double> minLowShare;
  /// Where the report goes: HTML for a .html file, or else JSON. "-" is stdout.
  std::string report;

  /// How a plan is compiled; see CodegenOptions.
  bool exact = false, tf32 = false, embedKernelIR = false;

  /// A policy in JSON, and where to save the one that the job ends with.
  std::string policyFile, savePolicy;
  /// The inputs and outputs that go low too, by name or by glob.
  std::vector<std::string> lowIo;
  /// The nodes whose decisions are traced.
  std::vector<std::string> explain;
  /// Samples: .npz files, folders, NAME=file.npy, or "random".
  std::vector<std::string> calibrate, verify;
  /// Relative L2 errors, by an output's name or a glob. An empty name is for
  /// all the others.
  std::vector<std::pair<std::string, double>> tolerances;
  /// Whether these were asked for though they may be the defaults, and so win
  /// over a policy file.
  bool dtypeGiven = false, listsOnlyGiven = false;
  /// Disregard the choices that an earlier run saved in the model.
  bool ignoreSaved = false;

  /// Further places for the report, each in the format of its name.
  std::vector<std::string> moreReports;
  std::vector<std::string> getReports() const {
    std::vector<std::string> all = moreReports;
    if (!report.empty())
      all.push_back(report);
    return all;
  }

  /// The outputs of a TensorFlow graph, and the signature of a SavedModel.
  std::vector<std::string> outputs;
  std::string signature;
};

struct ConvertOptions : ModelOptions {
  /// Empty or "-" prints MLIR to stdout.
  std::string output;
  bool checkOnly = false;
  /// The compute capability that a .plan is for.
  int sm = 0;
  /// If set, it adds the passes that replace the default pipeline.
  std::function<mlir::LogicalResult(mlir::PassManager &)> addPasses;
  /// Convert for what the job says and reports, and write no model.
  bool discardOutput = false;
  /// The process is about to end, so the model need not be freed.
  bool endsProcess = false;
};

struct RunOptions : ModelOptions {
  /// .npz files, folders, NAME=file.npy, or "random".
  std::vector<std::string> inputs;
  std::string output;
  /// Nothing takes a GPU where there is one.
  std::optional<rt::DeviceKind> device;
  bool convertFirst = false, bench = false, json = false;
  int threads = 0, repeat = 1;
  /// Run op by op on the CPU, even where a plan could be compiled.
  bool interpret = false;
  /// Print each step with its time, bytes and FLOPs.
  bool profile = false;
};

/// Both report to stderr.
ExitStatus convert(const ConvertOptions &options);
ExitStatus run(const RunOptions &options);

struct ConvertResult {
  ExitStatus status = ExitStatus::Done;
  bool hasShapeError = false;
  /// What `convert` would have printed to stderr, and the report in JSON.
  std::string log, report;
};

/// As `convert`, for a library: it writes only what the options name, and
/// installs no signal handlers. Threads may call it at once.
ConvertResult convertQuietly(const ConvertOptions &options);

/// The dialects and extensions that a model needs.
void registerDialects(mlir::DialectRegistry &registry);

/// Whether a report of this name is a page.
inline bool isHtml(llvm::StringRef path) {
  return path.ends_with_insensitive(".html") ||
         path.ends_with_insensitive(".htm");
}

inline bool isSavedPlan(llvm::StringRef path) {
  return path.rtrim('/').ends_with(".plan");
}

/// "-" is stdin, which holds MLIR.
inline bool isMlir(llvm::StringRef path) {
  return path == "-" || path.ends_with(".mlir") || path.ends_with(".mlirbc");
}

/// Writes text from a model or a path so that a terminal only displays it.
std::string makePrintable(llvm::StringRef text);

} // namespace amp
