#include "Arguments.h"

#include "amp/Formats/Onnx.h"
#include "amp/Formats/TensorFlow.h"
#include "amp/Formats/Torch.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/Support/Path.h"

#include <cmath>

using namespace mlir;
using namespace amp;

std::optional<std::string>
Arguments::findGiven(ArrayRef<StringRef> flags) const {
  for (StringRef flag : flags)
    if (has(flag))
      return flag.str();
  return std::nullopt;
}

static rt::Status refuse(const Twine &cause) {
  return rt::Status::error(cause.str());
}

/// "1e-2" or "NAME=1e-2".
static rt::Status parseTolerance(StringRef flag, ModelOptions &options) {
  auto [name, text] =
      flag.contains('=') ? flag.rsplit('=') : std::pair{StringRef(), flag};
  double value = 0;
  if (text.empty() || !llvm::to_float(text, value) || !std::isfinite(value) ||
      value < 0 || (name.empty() && flag.contains('=')))
    return refuse("--tolerance needs a relative error of 0 or more, such as "
                  "1e-2 or logits=1e-3, not '" +
                  flag + "'");
  for (const auto &[other, earlier] : options.tolerances)
    if (other == name && earlier != value)
      return refuse("--tolerance gives two values for " +
                    (name.empty() ? "all outputs" : "'" + name.str() + "'"));
  options.tolerances.emplace_back(name, value);
  return {};
}

/// "NAME=1x3x224x224"; nothing after the '=' is a scalar.
static rt::Status parseShape(StringRef flag, ModelOptions &options) {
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
    return refuse(
        "--input-shape needs NAME=SHAPE, such as x=1x3x224x224, not '" + flag +
        "'");
  options.inputShapes.emplace_back(name, dims);
  return {};
}

static rt::Status parseValues(const Arguments &given, ModelOptions &options) {
  if (std::optional<std::string> fault = findFault(options.policy))
    return refuse(*fault);
  if (given.has("min-low-share")) {
    double &share = options.minLowShare.emplace();
    if (!llvm::to_float(given.getLast("min-low-share"), share) ||
        !(share >= 0 && share <= 1))
      return refuse("--min-low-share must be from 0 to 1");
  }
  if (std::string target = given.getLast("target");
      !target.empty() && !options.policy.sm)
    return refuse("--target needs a GPU from sm_75 on, such as sm_90, not '" +
                  target + "'");
  for (const std::string &flag : given.getAll("tolerance"))
    AMP_TRY(parseTolerance(flag, options));
  for (const std::string &flag : given.getAll("input-shape"))
    AMP_TRY(parseShape(flag, options));
  return {};
}

/// An unset variable in a script must not turn a flag off in silence.
static rt::Status refuseEmptyValues(const Arguments &given) {
  for (StringRef flag : {"policy", "save-policy"}) {
    if (given.has(flag) && given.getLast(flag).empty())
      return refuse("--" + flag + " needs a file name");
    if (given.getAll(flag).size() > 1)
      return refuse("--" + flag + " takes one file, but is repeated");
  }
  for (StringRef flag :
       {"unlist", "low-io", "calibrate", "verify", "explain", "outputs"})
    if (llvm::is_contained(given.getAll(flag), ""))
      return refuse("--" + flag + " needs a value, but it is empty");
  return {};
}

static rt::Status refuseConflicts(const Arguments &given,
                                  const ModelOptions &options) {
  if (!options.tolerances.empty() && options.calibrate.empty() &&
      options.verify.empty())
    return refuse("--tolerance needs samples: --verify checks it, and "
                  "--calibrate widens ops until it is met");
  if (auto flag =
          given.findGiven({"unlist", "policy", "save-policy", "ignore-saved",
                           "lists-only", "low-io", "calibrate"});
      flag && options.repairOnly)
    return refuse("--" + *flag + " has no effect with --repair-only");
  if (options.report == "-" && options.savePolicy == "-")
    return refuse("--report and --save-policy cannot both go to stdout");
  return {};
}

PolicyOptions amp::readPolicyOptions(const Arguments &given) {
  PolicyOptions policy;
  if (given.has("dtype"))
    policy.dtype = given.getLast("dtype");
  for (auto [list, patterns] : getLists(policy))
    *patterns = given.getAll(getListKey(list));
  policy.listsOnly = given.isOn("lists-only");
  policy.sm = parseTarget(given.getLast("target")).value_or(0);
  return policy;
}

static void readReports(ArrayRef<std::string> given, ModelOptions &options) {
  llvm::SetVector<StringRef> paths(given.begin(), given.end());
  for (StringRef path : paths)
    if (path == (paths.contains("-") ? "-" : paths.back()))
      options.report = path;
    else if (!path.empty())
      options.moreReports.emplace_back(path);
}

rt::Status amp::readModelOptions(const Arguments &given,
                                 ModelOptions &options) {
  if (given.model.empty())
    return refuse("no model is given; --help lists the options");
  options.path = given.model;
  options.policy = readPolicyOptions(given);
  options.dtypeGiven = given.has("dtype");
  options.listsOnlyGiven = given.has("lists-only");
  options.policyFile = given.getLast("policy");
  options.savePolicy = given.getLast("save-policy");
  options.ignoreSaved = given.isOn("ignore-saved");
  options.repairOnly = given.isOn("repair-only");
  options.lowIo = given.getAll("low-io");

  options.outputs = given.getAll("outputs");
  options.signature = given.getLast("signature");
  options.calibrate = given.getAll("calibrate");
  options.verify = given.getAll("verify");
  options.explain = given.getAll("explain");
  readReports(given.getAll("report"), options);

  options.exact = given.isOn("exact");
  options.tf32 = given.isOn("tf32");
  options.embedKernelIR = given.isOn("embed-kernel-ir");

  AMP_TRY(parseValues(given, options));
  AMP_TRY(refuseEmptyValues(given));
  return refuseConflicts(given, options);
}

static rt::Status checkOutputFormat(const ConvertOptions &options) {
  StringRef format =
      llvm::sys::path::extension(StringRef(options.output).rtrim('/'));
  if (format == ".plan" && !options.sm)
    return refuse("a .plan needs --target, such as --target sm_90");
  bool isText = isOnnxText(options.path);
  bool isGraph =
      isTensorFlow(options.path) && !isSavedModel(options.path) && !isText;
  if ((format == ".pb" && !isGraph) ||
      (format == ".pbtxt" && !isGraph && !isText) ||
      (format == ".pt2" && !isTorch(options.path)) ||
      ((format == ".onnx" || format == ".onnxtxt") &&
       (isMlir(options.path) || isGraph || isTorch(options.path))))
    return refuse("cannot write '" + options.output +
                  "': the output is the input's format, .mlir or .plan");
  return {};
}

rt::Status amp::readConvertOptions(const Arguments &given,
                                   ConvertOptions &options) {
  AMP_TRY(readModelOptions(given, options));
  options.output = given.getLast("o");
  options.checkOnly = given.isOn("check-only");
  if (given.has("o") && options.output.empty())
    return refuse("-o needs a file name");
  options.sm = options.policy.sm;
  // Whoever asks a question does not want the weights printed over its answer.
  options.discardOutput |=
      options.output.empty() &&
      (given.findGiven({"calibrate", "verify", "explain", "save-policy"}) ||
       llvm::any_of(options.getReports(), isHtml));
  AMP_TRY(checkOutputFormat(options));
  if (options.checkOnly && options.repairOnly)
    return refuse("--check-only and --repair-only exclude each other");
  if (auto flag = given.findGiven({"unlist", "policy", "save-policy",
                                   "ignore-saved", "lists-only", "low-io",
                                   "calibrate", "verify", "explain"});
      flag && options.checkOnly)
    return refuse("--" + *flag + " has no effect with --check-only");
  if (auto flag = given.findGiven(
          {"policy", "save-policy", "ignore-saved", "calibrate"});
      flag && options.addPasses)
    return refuse("--" + *flag +
                  " needs the default pipeline, but passes are named");
  bool printsModel = !options.checkOnly && !options.discardOutput &&
                     (options.output.empty() || options.output == "-");
  if (printsModel && (options.report == "-" || options.savePolicy == "-"))
    return refuse(Twine(options.report == "-" ? "--report" : "--save-policy") +
                  " - needs -o, since both would go to stdout");
  return {};
}
