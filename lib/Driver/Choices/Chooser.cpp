#include "Choices/Chooser.h"

#include "Choices/Choices.h"
#include "Choices/LowIo.h"
#include "Choices/Presets.h"
#include "Job.h"
#include "amp/Analysis/Shapes.h"
#include "amp/Dialect/Names.h"
#include "amp/Formats/OnnxOpset.h"
#include "amp/Passes/LowerIo.h"
#include "llvm/ADT/MapVector.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/MemoryBuffer.h"

using namespace mlir;
using namespace amp;

/// The key in a model's metadata, and the attribute on a module.
static constexpr StringLiteral kSavedKey = "amp.policy";

namespace {
class LayeredChooser : public Chooser {
public:
  explicit LayeredChooser(Job &job) : job(job) {}

  LogicalResult readPolicy(ModelOptions &options) override;
  LogicalResult adoptModel() override;
  void applyPolicy() override;
  LogicalResult applyLowIo() override;
  void checkLowOutputs() override;
  LogicalResult save() override;

private:
  enum Layer : uint8_t { Saved, File, Flags };

  Location nowhere() { return UnknownLoc::get(&job.context); }
  Type getLowType() {
    return getMembers(job.policy.dtype == "f16" ? kF16 : kBF16,
                      &job.context)[0];
  }
  std::vector<std::string> getLowIoPatterns() const;
  void readSaved();
  void expandPreset();
  LogicalResult raiseOpset();
  void warnOfUnmatched(ArrayRef<const Pin *> pins);

  Job &job;
  std::array<Choices, 3> layers;
  /// It takes the place of a file.
  const Preset *preset = nullptr;
  LowIo lowIo;
};
} // namespace

std::unique_ptr<Chooser> Chooser::create(Job &job) {
  return std::make_unique<LayeredChooser>(job);
}

/// Someone who sets TensorFlow's variables expects them to act.
static void warnOfTensorFlowVariables(Location location) {
  static constexpr std::array<std::pair<StringRef, StringRef>, 7> kLists = {
      {{"ALLOW", "allow"},
       {"WHITE", "allow"},
       {"INFER", "infer"},
       {"GRAY", "infer"},
       {"CLEAR", "clear"},
       {"DENY", "deny"},
       {"BLACK", "deny"}}};
  std::vector<std::string> names;
  // An op that is removed from one list and added to another takes one flag.
  llvm::MapVector<StringRef, StringRef> flags;
  for (StringRef change : {"REMOVE", "ADD"})
    for (auto [list, flag] : kLists) {
      std::string name = llvm::formatv(
          "TF_AUTO_MIXED_PRECISION_GRAPH_REWRITE_{0}LIST_{1}", list, change);
      const char *value = std::getenv(name.c_str());
      if (!value || !*value)
        continue;
      names.push_back(name);
      for (StringRef type : llvm::split(value, ','))
        if (!type.empty())
          flags[type] = change == "ADD" ? flag : "unlist";
    }
  if (flags.empty())
    return;
  InFlightDiagnostic warning = emitWarning(location);
  warning << "TensorFlow's variables have no effect here: "
          << llvm::join(names, ", ");
  Diagnostic &help = warning.attachNote() << "help: the equivalent is";
  for (auto [type, flag] : flags)
    help << " --" << flag << " " << type;
}

LogicalResult LayeredChooser::readPolicy(ModelOptions &options) {
  Choices &flags = layers[Flags], &file = layers[File];
  flags.lists = options.policy;
  if (options.listsOnlyGiven || options.policy.listsOnly)
    flags.listsOnly = options.policy.listsOnly;
  StringRef path = options.policyFile;
  if (path.empty())
    return success();
  bool exists = llvm::sys::fs::exists(path);
  if (!exists || llvm::sys::fs::is_directory(path))
    preset = findPreset(path);
  if (preset && job.module.get()->hasAttr(kFormatAttr))
    return job.error() << "the preset '" << path << "' is for ONNX models";
  if (preset)
    return success();
  if (!exists && path.find_first_of("./") == StringRef::npos) {
    InFlightDiagnostic error = job.error(path);
    error << "cannot read it: there is no such file or preset";
    error.attachNote() << "help: the presets are " << listPresets();
    return error;
  }
  if (failed(job.requireInput(path)))
    return failure();
  auto buffer = llvm::MemoryBuffer::getFile(path);
  if (!buffer)
    return job.error(path) << "cannot read it: " << buffer.getError().message();
  FailureOr<Choices> read = readChoices(
      (*buffer)->getBuffer(),
      [&](unsigned line) {
        return emitError(FileLineColLoc::get(&job.context, path, line, 0));
      },
      [&](unsigned line) { return (path + ":" + Twine(line)).str(); });
  if (failed(read))
    return failure();
  file = std::move(*read);

  if (!options.dtypeGiven && options.policy.dtype == PolicyOptions().dtype)
    options.policy.dtype = file.dtype.value_or(options.policy.dtype);
  if (!options.policy.sm)
    options.policy.sm = file.sm.value_or(0);
  if (!options.minLowShare)
    options.minLowShare = file.minLowShare;
  llvm::append_range(options.lowIo, file.lowIo);
  // A flag's tolerance for all outputs leaves the file nothing to say.
  auto isGiven = [given = options.tolerances](StringRef name) {
    return llvm::any_of(llvm::make_first_range(given), [&](StringRef flag) {
      return flag.empty() ||
             NamePattern(flag).match(name) != NamePattern::Match::None;
    });
  };
  for (const auto &tolerance : file.tolerances)
    if (!isGiven(tolerance.first))
      options.tolerances.push_back(tolerance);
  job.policy = options.policy;
  return success();
}

void LayeredChooser::readSaved() {
  if (job.options.ignoreSaved) {
    job.module->walk([](Operation *op) {
      if (op->removeAttr(kPinReasonAttr))
        op->removeAttr(kPinAttr);
    });
    return;
  }
  std::optional<std::string> text;
  if (job.source)
    text = job.source->getMetadata(kSavedKey);
  else if (Attribute saved = job.module.get()->getAttr(kSavedKey))
    text = isa<StringAttr>(saved) ? cast<StringAttr>(saved).str() : "";
  if (!text)
    return;
  FailureOr<Choices> read = readChoices(
      *text,
      [&](unsigned) {
        return emitWarning(nowhere())
               << "ignoring the choices saved in the model's '" << kSavedKey
               << "': ";
      },
      [](unsigned) { return std::string("saved in the model"); });
  if (failed(read))
    return;
  layers[Saved] = std::move(*read);
  InFlightDiagnostic remark = emitRemark(nowhere());
  remark << "keeping the choices that an earlier run saved in the model";
  remark.attachNote() << "help: --ignore-saved chooses afresh";
}

void LayeredChooser::expandPreset() {
  if (preset)
    layers[File].lists =
        getPresetLists(*preset, *job.module, getLowType(),
                       job.source ? getOnnxOpset(*job.source) : INT_MAX);
}

std::vector<std::string> LayeredChooser::getLowIoPatterns() const {
  std::vector<std::string> patterns = job.options.lowIo;
  llvm::append_range(patterns, layers[Saved].lowIo);
  llvm::sort(patterns);
  patterns.erase(llvm::unique(patterns), patterns.end());
  return patterns;
}

/// Pins to f32 do not count: most come from samples, and so only after this
/// step, and a policy that holds them must give the same opset.
LogicalResult LayeredChooser::raiseOpset() {
  Type low = getLowType();
  if (!job.source || !low.isBF16())
    return success();
  Resolution resolution = resolve(layers, *job.module);
  resolution.lists.dtype = job.policy.dtype;
  Policy policy(resolution.lists, &job.context);
  std::vector<Operation *> wanted = getPinnableOps(*job.module);
  llvm::erase_if(wanted, [&](Operation *op) {
    return policy.lookup(op).list != List::Allow &&
           resolution.pins.lookup(op).type != low;
  });
  func::FuncOp function = *job.getEntry();
  bool needsCasts = false;
  {
    // The warnings come later, when the inputs and outputs are lowered.
    ScopedDiagnosticHandler quiet(&job.context, [](Diagnostic &) {});
    needsCasts = !findLowIo(job, function, getLowIoPatterns()).patterns.empty();
  }
  // Most models need no raising, and so no shapes.
  std::optional<ShapeAnalysis> shapes;
  auto getType = [&](Value value) {
    return (shapes ? *shapes : shapes.emplace(function)).getRefinedType(value);
  };
  if (failed(job.source->admit(low, wanted, needsCasts, getType)))
    return failure();
  if (job.source->module)
    job.module = std::move(job.source->module);
  return success();
}

LogicalResult LayeredChooser::adoptModel() {
  warnOfTensorFlowVariables(nowhere());
  readSaved();
  expandPreset();
  return raiseOpset();
}

void LayeredChooser::warnOfUnmatched(ArrayRef<const Pin *> pins) {
  // A policy for another model can have thousands.
  static constexpr size_t kMostWarnings = 10;
  if (pins.empty())
    return;
  auto names =
      llvm::map_to_vector(getPinnableOps(*job.module),
                          [](Operation *op) { return getNodeName(op).str(); });
  for (const Pin *pin : pins.take_front(kMostWarnings)) {
    InFlightDiagnostic warning = emitWarning(nowhere());
    warning << "the pin '" << pin->node << "' (" << pin->origin << ") ";
    if (size_t count = matchNames(pin->node, names).size()) {
      warning << "has the index " << pin->index.value_or(0) << ", but matches "
              << count << (count == 1 ? " node" : " nodes");
      continue;
    }
    warning << "matches no node that computes in f32, f16 or bf16";
    suggestNearestNames(warning, pin->node, names);
  }
  if (pins.size() > kMostWarnings)
    emitWarning(nowhere()) << pins.size() - kMostWarnings
                           << " more pins match no node";
}

void LayeredChooser::applyPolicy() {
  expandPreset(); // Raising the opset may have brought in other op types.
  Resolution resolution = resolve(layers, *job.module);
  resolution.lists.dtype = job.policy.dtype;
  resolution.lists.sm = job.policy.sm;
  job.policy = std::move(resolution.lists);
  for (const Choices &layer : layers)
    job.policy.listsOnly = layer.listsOnly.value_or(job.policy.listsOnly);

  warnOfUnmatched(resolution.unmatched);
  for (auto &[op, pin] : resolution.pins) {
    op->setAttr(kPinAttr, TypeAttr::get(pin.type));
    op->setAttr(kPinReasonAttr, StringAttr::get(&job.context, pin.reason));
  }
  for (Operation *op : resolution.released) {
    op->removeAttr(kPinAttr);
    op->removeAttr(kPinReasonAttr);
  }
  if (size_t count = resolution.released.size())
    emitRemark(nowhere()) << "a list entry overrides the pin on "
                          << describe(resolution.released.front())
                          << (count > 1 ? " and " + std::to_string(count - 1) +
                                              " more"
                                        : "");
}

LogicalResult LayeredChooser::applyLowIo() {
  std::vector<std::string> patterns = getLowIoPatterns();
  if (patterns.empty())
    return success();
  FailureOr<func::FuncOp> function = job.getEntry();
  if (failed(function))
    return failure();
  if (job.source && job.source->fixesInterface())
    return job.error()
           << "--low-io cannot change the types of a SavedModel's signature";
  lowIo = findLowIo(job, *function, patterns);
  if (!lowIo.patterns.empty() && job.source &&
      !job.source->canCastTo(getLowType()))
    return job.error() << "--low-io needs casts to " << getLowType()
                       << ", which the model's opset lacks";
  return lowerIo(*function, lowIo.inputs, lowIo.outputs, getLowType());
}

void LayeredChooser::checkLowOutputs() {
  if (!lowIo.outputs.empty())
    warnOfUnfitOutputs(job, *job.getEntry(), lowIo.outputs);
}

LogicalResult LayeredChooser::save() {
  Choices kept{dropUnmatched(job.policy, *job.module), {}, lowIo.patterns};
  if (job.policy.listsOnly)
    kept.listsOnly = true;
  auto spell = [](const Choices &choices) {
    std::string text = writeChoices(choices);
    return text == writeChoices({}) ? std::string() : text;
  };
  // MLIR has the pins on its ops.
  if (std::string text = spell(kept); !text.empty())
    job.module.get()->setAttr(kSavedKey, StringAttr::get(&job.context, text));
  else
    job.module.get()->removeAttr(kSavedKey);
  kept.pins = collectPins(*job.module);
  if (job.source)
    job.source->setMetadata(kSavedKey, spell(kept));

  if (job.options.savePolicy.empty())
    return success();
  kept.lists = job.policy;
  kept.lowIo = getLowIoPatterns();
  kept.dtype = job.policy.dtype;
  if (job.policy.sm)
    kept.sm = job.policy.sm;
  kept.minLowShare = job.options.minLowShare;
  kept.tolerances = job.options.tolerances;
  raw_ostream *stream = job.files.open(job.options.savePolicy);
  if (stream)
    *stream << writeChoices(kept);
  return success(stream != nullptr);
}
