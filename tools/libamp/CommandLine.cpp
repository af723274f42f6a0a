#include "CommandLine.h"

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
  cl::SetVersionPrinter(
      [](raw_ostream &os) { os << "amp-opt " AMP_VERSION "\n"; });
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
  return {dtype, allow, infer, clear, deny};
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
  options.report = report;
  options.exact = exact;
  options.tf32 = tf32;
  options.embedKernelIR = embedKernelIR;
  if (minLowShare.getNumOccurrences())
    options.minLowShare = minLowShare;
  if (model.empty())
    return complain("no model is given; --help lists the options");
  if (std::optional<std::string> fault = findFault(options.policy))
    return complain(*fault);
  if (!(minLowShare >= 0 && minLowShare <= 1))
    return complain("--min-low-share must be from 0 to 1");
  if (StringRef(report).ends_with(".html"))
    return complain("--report writes JSON; give a .json file, or '-'");
  for (const std::string &flag : inputShapes)
    if (failed(parseShape(flag, options)))
      return failure();
  return success();
}
