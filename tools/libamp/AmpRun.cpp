// amp-run: runs a model on CUDA or the CPU.

#include "CommandLine.h"
#include "Version.h"
#include "amp/Driver/Tools.h"

using namespace mlir;
using namespace amp;

namespace {
struct RunFlags : ModelFlags {
  Texts inputs =
      makeFlag<Texts>("inputs", "SAMPLES",
                      "An .npz file, NAME=file.npy, a folder, or 'random'");
  Text output =
      makeFlag<Text>("output", "FILE.npz", "Where to save the outputs");
  Text device =
      makeFlag<Text>("device", "auto|cpu|cuda",
                     "auto takes a GPU where there is one", cl::init("auto"));
  Switch devices = makeFlag<Switch>(
      "devices", "", "List the processors and NVIDIA libraries found");
  Switch convertFirst =
      makeFlag<Switch>("amp", "", "Convert to mixed precision first");
  Switch interpret = makeFlag<Switch>(
      "interpret", "",
      "Run op by op on the CPU, as --calibrate and --verify do");
  Switch bench = makeFlag<Switch>("bench", "", "Time it");
  Switch profile = makeFlag<Switch>(
      "profile", "", "List the steps, with their time, bytes and FLOPs");
  Switch json = makeFlag<Switch>("json", "", "Print the timing as JSON");
  cl::opt<int> threads = makeFlag<cl::opt<int>>(
      "threads", "N", "CPU threads (default: every core)");
  cl::opt<int> repeat = makeFlag<cl::opt<int>>(
      "repeat", "N", "Run N times, and keep the last outputs", cl::init(1));
};
} // namespace

static LogicalResult readFlags(RunFlags &flags, RunOptions &options) {
  if (failed(flags.read(options)))
    return failure();
  options.inputs = flags.inputs;
  options.output = flags.output;
  options.convertFirst = flags.convertFirst;
  options.interpret = flags.interpret;
  options.bench = flags.bench;
  options.profile = flags.profile;
  options.json = flags.json;
  options.threads = flags.threads;
  options.repeat = flags.repeat;
  if (flags.device == "cpu" || flags.device == "cuda")
    options.device =
        flags.device == "cpu" ? rt::DeviceKind::Cpu : rt::DeviceKind::Cuda;
  else if (flags.device != "auto")
    return complain("--device must be auto, cpu or cuda, not '" + flags.device +
                    "'");
  if (options.inputs.empty())
    return complain("--inputs is needed: an .npz file, NAME=file.npy, a "
                    "folder, or 'random'");
  if (options.repeat < 1 ||
      (flags.threads.getNumOccurrences() && options.threads < 1))
    return complain("--threads and --repeat must be at least 1");
  if (options.interpret && options.device == rt::DeviceKind::Cuda)
    return complain("--interpret and --device cuda exclude each other");
  if (options.interpret && options.profile)
    return complain("--interpret and --profile exclude each other");
  if (options.json && !options.bench && !options.profile)
    return complain("--json needs --bench or --profile");
  if (auto flag = findGiven({"dtype", "allow", "infer", "clear", "deny",
                             "unlist", "min-low-share", "policy", "save-policy",
                             "ignore-saved", "lists-only", "low-io", "target",
                             "calibrate", "verify", "explain"});
      flag && !options.convertFirst)
    return complain("--" + *flag + " has no effect without --amp");
  if (auto flag = findGiven({"unlist", "policy", "save-policy", "ignore-saved",
                             "lists-only", "low-io", "target", "calibrate",
                             "verify", "explain", "interpret"});
      flag && isSavedPlan(options.path))
    return complain("--" + *flag + " needs the model, not a saved plan");
  if (options.savePolicy == "-" && (options.bench || options.profile))
    return complain(Twine(options.bench ? "--bench" : "--profile") +
                    " and --save-policy cannot both go to stdout");
  return success();
}

static ExitStatus listDevices(int argc) {
  if (argc > 2 &&
      failed(complain(
          "--devices takes no model or other option; --device chooses one")))
    return ExitStatus::BadCommandLine;
  printDevices(llvm::outs());
  return ExitStatus::Done;
}

int ampRunMain(int argc, char **argv) {
  return guard([&] {
    static RunFlags flags;
    RunOptions options;
    if (failed(
            parseCommandLine(argc, argv, "Runs a model on CUDA or the CPU.\n")))
      return ExitStatus::BadCommandLine;
    if (flags.devices)
      return listDevices(argc);
    if (failed(readFlags(flags, options)))
      return ExitStatus::BadCommandLine;
    return run(options);
  });
}
