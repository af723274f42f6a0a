// The flags that both tools take.
#pragma once

#include "Arguments.h"
#include "llvm/Support/CommandLine.h"

namespace amp {

namespace cl = llvm::cl;

cl::OptionCategory &getCategory();

/// A flag that --help shows. 50 letters of help fill its line.
template <typename Flag, typename... Modifiers>
Flag makeFlag(llvm::StringRef name, llvm::StringRef value, llvm::StringRef help,
              const Modifiers &...modifiers) {
  return Flag(name, cl::value_desc(value), cl::desc(help),
              cl::cat(getCategory()), modifiers...);
}

using Switch = cl::opt<bool>;
using Text = cl::opt<std::string>;
using Texts = cl::list<std::string>;

/// Adds the flag to `given`, if the command line has it.
void collect(const Text &flag, Arguments &given);
void collect(const Switch &flag, Arguments &given);

struct ModelFlags {
  Arguments getArguments() const;
  PolicyOptions getPolicy() const { return readPolicyOptions(getArguments()); }
  /// Fails after saying what is wrong.
  mlir::LogicalResult read(ModelOptions &options) const;

  Text model{cl::Positional, cl::desc("MODEL"), cl::cat(getCategory())};
  Text dtype =
      makeFlag<Text>("dtype", "f16|bf16", "The low type (default f16)");
  Texts inputShapes = makeFlag<Texts>(
      "input-shape", "NAME=DIMS", "An input's shape, such as x=1x3x224x224");
  Texts outputs = makeFlag<Texts>(
      "outputs", "A,B", "A TensorFlow graph's outputs (default: its ends)",
      cl::CommaSeparated);
  Text signature =
      makeFlag<Text>("signature", "NAME",
                     "A SavedModel's signature (default serving_default)");
  Texts allow = makeFlag<Texts>(
      "allow", "NAME", "Put this op type or these nodes in the low type");
  Texts infer = makeFlag<Texts>(
      "infer", "NAME", "Let these ops go low where an allow op feeds them");
  Texts clear =
      makeFlag<Texts>("clear", "NAME", "Let these ops follow their neighbours");
  Texts deny = makeFlag<Texts>(
      "deny", "NAME", "Keep in f32 these ops and the infer ops they feed");
  Texts unlist =
      makeFlag<Texts>("unlist", "NAME", "Take these ops off every list");
  Text policy =
      makeFlag<Text>("policy", "FILE|PRESET",
                     "A policy in JSON, tensorrt or onnxruntime-cuda");
  Text savePolicy = makeFlag<Text>(
      "save-policy", "FILE", "Save the policy, with the pins that data gave");
  Switch ignoreSaved = makeFlag<Switch>(
      "ignore-saved", "", "Disregard the choices saved in a converted model");
  Switch listsOnly = makeFlag<Switch>(
      "lists-only", "", "Paint by the lists alone: no guards, no cost model");
  Texts lowIo =
      makeFlag<Texts>("low-io", "NAME", "These inputs and outputs go low too");
  Text target =
      makeFlag<Text>("target", "sm_90", "The GPU to cost and compile for");
  Texts calibrate =
      makeFlag<Texts>("calibrate", "SAMPLES",
                      "Keep in f32 what overflows or vanishes on samples");
  Texts verify = makeFlag<Texts>(
      "verify", "SAMPLES", "Run before and after; fail beyond the tolerance");
  Texts tolerances =
      makeFlag<Texts>("tolerance", "[NAME=]1e-2",
                      "Relative L2 error, for --verify and --calibrate");
  Texts explain = makeFlag<Texts>("explain", "NODE",
                                  "Trace one decision back to its cause");
  Switch repairOnly = makeFlag<Switch>("repair-only", "",
                                       "Only make mismatched operands agree");
  cl::opt<double> minLowShare = makeFlag<cl::opt<double>>(
      "min-low-share", "0..1", "Fail if a smaller share of the FLOPs went low");
  Texts reports = makeFlag<Texts>(
      "report", "FILE|-", "Write every decision and why, in JSON or as .html");
  Switch exact = makeFlag<Switch>("exact", "",
                                  "Make a plan that rounds every op's result");
  Switch tf32 =
      makeFlag<Switch>("tf32", "", "Let a plan's f32 contractions use TF32");
  Switch embedKernelIR = makeFlag<Switch>(
      "embed-kernel-ir", "",
      "Keep the kernels' IR in the PTX, to run them without a GPU", cl::Hidden);
};

/// Parses the flags that exist by now. --help shows only the tool's own.
mlir::LogicalResult parseCommandLine(int argc, char **argv,
                                     llvm::StringRef overview);

/// The first of these flags that the command line has, or nothing.
std::optional<llvm::StringRef> findGiven(llvm::ArrayRef<llvm::StringRef> flags);

/// Says what is wrong with the command line.
mlir::LogicalResult complain(const llvm::Twine &message);

/// Runs a tool's job, and turns an escaping exception into an error.
int guard(llvm::function_ref<ExitStatus()> job);

} // namespace amp
