#include "CommandLine.h"

#include "Version.h"
#include "llvm/ADT/SetVector.h"

#include <cmath>
#include <csignal>

using namespace mlir;
using namespace amp;

cl::OptionCategory &amp::getCategory() {
  static cl::OptionCategory category("Model options");
  return category;
}

LogicalResult amp::complain(const Twine &message) {
  llvm::errs() << "error: " << makePrintable(message.str()) << "\n";
  return failure();
}

LogicalResult amp::parseCommandLine(int argc, char **argv, StringRef overview) {
  cl::SetVersionPrinter(printVersion);
  for (auto &entry : cl::getRegisteredOptions()) {
    cl::Option &option = *entry.second;
    if (!llvm::is_contained(option.Categories, &getCategory()) &&
        !llvm::is_contained({"help", "help-hidden", "version"},
                            entry.first()) &&
        option.getOptionHiddenFlag() == cl::NotHidden)
      option.setHiddenFlag(cl::Hidden);
  }
  return success(
      cl::ParseCommandLineOptions(argc, argv, overview, &llvm::errs()));
}

int amp::guard(function_ref<ExitStatus()> job) {
  // A file that grows past its limit is then a failed write, not a signal.
  std::signal(SIGXFSZ, SIG_IGN);
  try {
    return static_cast<int>(job());
  } catch (const std::bad_alloc &) {
    (void)complain("out of memory");
  } catch (const std::exception &problem) {
    (void)complain(problem.what());
  }
  return static_cast<int>(ExitStatus::BadInput);
}

PolicyOptions ModelFlags::getPolicy() {
  int sm = parseTarget(target).value_or(0);
  return {dtype, allow, infer, clear, deny, listsOnly, sm, unlist};
}

std::optional<StringRef> amp::findGiven(ArrayRef<StringRef> flags) {
  for (StringRef name : flags)
    if (cl::getRegisteredOptions()[name]->getNumOccurrences())
      return name;
  return std::nullopt;
}

/// "1e-2" or "NAME=1e-2".
static LogicalResult parseTolerance(StringRef flag, ModelOptions &options) {
  auto [name, text] =
      flag.contains('=') ? flag.rsplit('=') : std::pair{StringRef(), flag};
  double value = 0;
  if (text.empty() || !llvm::to_float(text, value) || !std::isfinite(value) ||
      value < 0 || (name.empty() && flag.contains('=')))
    return complain("--tolerance needs a relative error of 0 or more, such as "
                    "1e-2 or logits=1e-3, not '" +
                    flag + "'");
  for (const auto &[other, earlier] : options.tolerances)
    if (other == name && earlier != value)
      return complain("--tolerance gives two values for " +
                      (name.empty() ? "all outputs" : "'" + name.str() + "'"));
  options.tolerances.emplace_back(name, value);
  return success();
}

/// An unset variable in a script must not turn a flag off in silence.
static LogicalResult refuseEmptyValues(const ModelFlags &flags) {
  for (const Text &flag :
       {std::cref(flags.policy), std::cref(flags.savePolicy)})
    if (flag.getNumOccurrences() && flag.empty())
      return complain("--" + flag.ArgStr + " needs a file name");
    else if (flag.getNumOccurrences() > 1)
      return complain("--" + flag.ArgStr + " takes one file, but is repeated");
  for (const Texts &flag : {std::cref(flags.unlist), std::cref(flags.lowIo),
                            std::cref(flags.calibrate), std::cref(flags.verify),
                            std::cref(flags.explain), std::cref(flags.outputs)})
    if (llvm::is_contained(flag, ""))
      return complain("--" + flag.ArgStr + " needs a value, but it is empty");
  return success();
}

static LogicalResult refuseConflicts(const ModelOptions &options) {
  if (!options.tolerances.empty() && options.calibrate.empty() &&
      options.verify.empty())
    return complain("--tolerance needs samples: --verify checks it, and "
                    "--calibrate widens ops until it is met");
  if (auto flag = findGiven({"unlist", "policy", "save-policy", "ignore-saved",
                             "lists-only", "low-io", "calibrate"});
      flag && options.repairOnly)
    return complain("--" + *flag + " has no effect with --repair-only");
  if (options.report == "-" && options.savePolicy == "-")
    return complain("--report and --save-policy cannot both go to stdout");
  return success();
}

/// "NAME=1x3x224x224"; nothing after the '=' is a scalar.
static LogicalResult parseShape(StringRef flag, ModelOptions &options) {
  auto [name, text] = flag.rsplit('=');
  rt::Dims dims;
  double volume = 1;
  bool valid = !name.empty() && flag.contains('=');
  if (!text.empty())
    for (StringRef size : llvm::split(text, 'x')) {
      valid &= !size.getAsInteger(10, dims.emplace_back()) && dims.back() >= 0;
      volume *= static_cast<double>(std::max<int64_t>(dims.back(), 1));
    }
  if (!valid || volume > 0x1p48)
    return complain(
        "--input-shape needs NAME=SHAPE, such as x=1x3x224x224, not '" + flag +
        "'");
  options.inputShapes.emplace_back(name, dims);
  return success();
}

LogicalResult ModelFlags::read(ModelOptions &options) {
  options.path = model;
  options.policy = getPolicy();
  options.repairOnly = repairOnly;
  llvm::SetVector<StringRef> paths(reports.begin(), reports.end());
  for (StringRef path : paths)
    if (path == (paths.contains("-") ? "-" : paths.back()))
      options.report = path;
    else if (!path.empty())
      options.moreReports.emplace_back(path);
  options.exact = exact;
  options.tf32 = tf32;
  options.embedKernelIR = embedKernelIR;
  options.policyFile = policy;
  options.savePolicy = savePolicy;
  options.ignoreSaved = ignoreSaved;
  options.lowIo = lowIo;
  options.outputs = outputs;
  options.signature = signature;
  options.explain = explain;
  options.calibrate = calibrate;
  options.verify = verify;
  options.dtypeGiven = dtype.getNumOccurrences();
  options.listsOnlyGiven = listsOnly.getNumOccurrences();
  if (minLowShare.getNumOccurrences())
    options.minLowShare = minLowShare;
  if (model.empty())
    return complain("no model is given; --help lists the options");
  if (std::optional<std::string> fault = findFault(options.policy))
    return complain(*fault);
  if (!(minLowShare >= 0 && minLowShare <= 1))
    return complain("--min-low-share must be from 0 to 1");
  if (!target.empty() && !options.policy.sm)
    return complain("--target needs a GPU from sm_75 on, such as sm_90, not '" +
                    target + "'");
  for (const std::string &flag : tolerances)
    if (failed(parseTolerance(flag, options)))
      return failure();
  for (const std::string &flag : inputShapes)
    if (failed(parseShape(flag, options)))
      return failure();
  return success(succeeded(refuseEmptyValues(*this)) &&
                 succeeded(refuseConflicts(options)));
}
