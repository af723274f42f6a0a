#include "CommandLine.h"

#include "Version.h"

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
  auto &flags = cl::getRegisteredOptions();
  flags["help"]->setDescription("Show these; --help-hidden adds MLIR's");
  flags["help-list"]->setDescription("Show these as one list");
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

std::optional<StringRef> amp::findGiven(ArrayRef<StringRef> flags) {
  for (StringRef name : flags)
    if (cl::getRegisteredOptions()[name]->getNumOccurrences())
      return name;
  return std::nullopt;
}

void amp::collect(const Text &flag, Arguments &given) {
  for (int i = 0; i < flag.getNumOccurrences(); ++i)
    given.add(flag.ArgStr, flag);
}

void amp::collect(const Switch &flag, Arguments &given) {
  if (flag.getNumOccurrences())
    given.addSwitch(flag.ArgStr, flag);
}

Arguments ModelFlags::getArguments() const {
  Arguments given;
  given.model = model;
  for (const Text *flag : {&dtype, &signature, &policy, &savePolicy, &target})
    collect(*flag, given);
  for (const Switch *flag :
       {&ignoreSaved, &listsOnly, &repairOnly, &exact, &tf32, &embedKernelIR})
    collect(*flag, given);
  // A list's operator& gives something else than its address.
  for (const Texts &flag :
       std::initializer_list<std::reference_wrapper<const Texts>>{
           inputShapes, outputs, allow, infer, clear, deny, unlist, lowIo,
           calibrate, verify, tolerances, explain, reports})
    for (const std::string &value : flag)
      given.add(flag.ArgStr, value);
  if (minLowShare.getNumOccurrences())
    given.add(minLowShare.ArgStr,
              llvm::formatv("{0:e17}", minLowShare.getValue()));
  return given;
}

LogicalResult ModelFlags::read(ModelOptions &options) const {
  rt::Status status = readModelOptions(getArguments(), options);
  return status.ok() ? success() : complain(status.message());
}
