#include "Job.h"

#include "Execute/Planning.h"
#include "Measure/Measure.h"
#include "MlirFile.h"
#include "Report/ConversionProgress.h"
#include "amp/Analysis/ShapeErrorMark.h"
#include "amp/Codegen/Codegen.h"
#include "amp/Dialect/ConstantStreams.h"
#include "amp/Dialect/Likeness.h"
#include "amp/Dialect/Names.h"
#include "amp/Formats/Onnx.h"
#include "amp/Formats/TensorFlow.h"
#include "amp/Formats/Torch.h"
#include "amp/Passes/BriefPipeline.h"
#include "amp/Upstream/Upstream.h"
#include "llvm/Support/FileSystem.h"

#include <unistd.h>

using namespace mlir;
using namespace amp;

void amp::registerDialects(DialectRegistry &registry) {
  registry.insert<AmpDialect, func::FuncDialect>();
  registerOnnxShapeRule(registry);
  registerTensorFlowShapeRule(registry);
  registerCodegenDialects(registry);
  registerUpstreamDialects(registry);
}

Job::Job(const ModelOptions &options, Caller caller)
    : caller(caller), needsReport(!options.getReports().empty()),
      options(options), policy(options.policy),
      context(MLIRContext::Threading::DISABLED),
      diagnostics(context, options.path, caller == Caller::Tool),
      files(context, caller == Caller::Tool) {
  DialectRegistry registry;
  registerDialects(registry);
  context.appendDialectRegistry(registry);
  context.loadDialect<AmpDialect, func::FuncDialect>();
}

InFlightDiagnostic Job::error(StringRef path) {
  return emitError(locateFile(context, path.empty() ? options.path : path));
}

LogicalResult Job::requireInput(StringRef path) {
  namespace fs = llvm::sys::fs;
  fs::file_status status;
  if (std::error_code problem = fs::status(path, status))
    return error(path) << "cannot read it: " << problem.message();
  if (fs::is_directory(status))
    return error(path) << "it is a folder, not a file";
  if (fs::is_regular_file(status) && !status.getSize())
    return error(path) << "the file is empty";
  if (access(path.str().c_str(), R_OK) != 0)
    return error(path) << "cannot read it: permission denied";
  return files.declareInput(path);
}

LogicalResult Job::declareReports() {
  for (const std::string &path : options.getReports())
    if (failed(files.declareOutput(path)))
      return failure();
  return success();
}

/// All come first, so that not even an early failure's report replaces one.
LogicalResult Job::declareFiles() {
  std::vector<StringRef> inputs = {options.path, options.policyFile};
  for (StringRef samples :
       llvm::concat<std::string>(options.calibrate, options.verify))
    inputs.insert(inputs.end(), {samples, samples.rsplit('=').second});
  for (StringRef input : inputs) {
    if (llvm::sys::fs::exists(input) && failed(files.declareInput(input)))
      return failure();
    std::error_code problem;
    for (llvm::sys::fs::directory_iterator file(input, problem), end;
         !problem && file != end; file.increment(problem))
      if (StringRef path = file->path();
          (path.ends_with(".npz") || path.ends_with(".npy")) &&
          failed(files.declareInput(path)))
        return failure();
  }
  return files.declareOutput(options.savePolicy);
}

LogicalResult Job::load(bool toConvert) {
  // Only the model can declare its data files, so it is read before the policy.
  return success(succeeded(declareFiles()) && succeeded(readModel()) &&
                 succeeded(chooser->readPolicy(options)) &&
                 (!toConvert || succeeded(chooser->adoptModel())) &&
                 succeeded(applyInputShapes()));
}

LogicalResult Job::readModel() {
  StringRef path = options.path;
  bool fromTensorFlow = isTensorFlow(path) && !isOnnxText(path);
  if (path != "-" && !llvm::sys::fs::is_directory(path) &&
      failed(requireInput(path)))
    return failure();
  if (!fromTensorFlow &&
      (!options.outputs.empty() || !options.signature.empty()))
    return error() << "--outputs and --signature are for TensorFlow's models";
  if (!fromTensorFlow && isMlir(path)) {
    module = readMlir(context, path);
  } else {
    if (streamsWeights && !fromTensorFlow && !isTorch(path))
      deferConstants(context);
    source = fromTensorFlow
                 ? importTensorFlow(path, context,
                                    {options.outputs, options.signature,
                                     options.inputShapes})
             : isTorch(path) ? importTorch(path, context)
                             : importOnnx(path, context);
    if (!source)
      return failure();
    module = std::move(source->module);
    for (const std::string &file : source->dataFiles)
      if (failed(files.declareInput(file)))
        return failure();
  }
  return success(static_cast<bool>(module));
}

LogicalResult Job::applyInputShapes() {
  for (auto [name, shape] : options.inputShapes) {
    if (module.get()->hasAttr(kFormatAttr))
      name = dropFirstPort(name).str();
    FailureOr<func::FuncOp> function = getEntry();
    if (failed(function))
      return failure();
    auto names = llvm::map_to_vector(
        llvm::seq(function->getNumArguments()),
        [&](unsigned i) { return getInputName(*function, i); });
    bool matched = false;
    for (unsigned index : matchNames(name, names)) {
      // A glob leaves alone the inputs that another flag names exactly.
      if (names[index] != name &&
          llvm::is_contained(llvm::make_first_range(options.inputShapes),
                             names[index]))
        continue;
      matched = true;
      declaredInputs.try_emplace(index, function->getArgumentTypes()[index]);
      if (failed(setInputShape(*function, index, shape)))
        return failure();
    }
    if (!matched)
      return error() << "--input-shape names '" << name
                     << "', but the inputs are: " << llvm::join(names, ", ");
  }
  return success();
}

FailureOr<func::FuncOp> Job::getEntry() {
  auto functions = module->getOps<func::FuncOp>();
  auto function = llvm::hasSingleElement(functions)
                      ? *functions.begin()
                      : module->lookupSymbol<func::FuncOp>("main");
  if (!function || !function.getBody().hasOneBlock())
    return error() << "the module needs one function, or one called 'main'";
  return function;
}

FailureOr<func::FuncOp> Job::getEntryToRun() {
  if (Operation *op = source ? nullptr : findOutsideOp(*module)) {
    InFlightDiagnostic refusal = error();
    refusal << "cannot run " << op->getName()
            << ": ops of other dialects than amp can only be converted";
    refusal.attachNote() << "help: write a .mlir file, without --calibrate or "
                            "--verify, and lower it with mlir-opt";
    return refusal;
  }
  return getEntry();
}

static void updateType(func::FuncOp function) {
  Block &body = function.front();
  function.setType(FunctionType::get(function.getContext(),
                                     body.getArgumentTypes(),
                                     body.getTerminator()->getOperandTypes()));
}

LogicalResult Job::setInputShape(func::FuncOp function, unsigned index,
                                 ArrayRef<int64_t> shape) {
  BlockArgument argument = function.getArgument(index);
  auto declared = dyn_cast<TensorType>(argument.getType());
  if (!declared || (declared.hasRank() &&
                    failed(verifyCompatibleShape(declared.getShape(), shape))))
    return markAsShapeError(error())
           << "the input '" << getInputName(function, index) << "' is "
           << argument.getType() << ", so it cannot have the shape "
           << rt::toString(std::span(shape));
  if (!declared.hasStaticShape() && !function.getArgAttr(index, kDeclaredAttr))
    function.setArgAttr(index, kDeclaredAttr, TypeAttr::get(declared));
  argument.setType(declared.clone(shape));
  updateType(function);
  return success();
}

LogicalResult Job::freezeDefaults(func::FuncOp function,
                                  function_ref<bool(StringRef)> given) {
  auto builder = OpBuilder::atBlockBegin(&function.front());
  llvm::BitVector frozen(function.getNumArguments());
  for (BlockArgument argument : function.getArguments()) {
    unsigned index = argument.getArgNumber();
    auto elements =
        function.getArgAttrOfType<ElementsAttr>(index, kDefaultAttr);
    if (!elements || given(getInputName(function, index)))
      continue;
    argument.replaceAllUsesWith(ConstantOp::create(
        builder, argument.getLoc(), elements.getType(), elements));
    frozen.set(index);
  }
  if (failed(function.eraseArguments(frozen)))
    return failure();
  updateType(function);
  return success();
}

LogicalResult Job::check(bool proves) {
  // Each runs though the other fails, so that one run shows every error.
  auto passes = [&](std::unique_ptr<Pass> pass) {
    PassManager manager(&context);
    manager.addPass(std::move(pass));
    return succeeded(manager.run(*module));
  };
  bool wellShaped =
      passes(createProvingShapesPass(proves ? &proof.emplace() : nullptr));
  if (!wellShaped)
    proof.reset();
  bool wellTyped = passes(createCheckTypesPass());
  if (!wellTyped)
    say() << "  help: converting the model mends float types that "
             "disagree, and so does --repair-only\n";
  outcome = recordOutcome(*this);
  before = after = Census(*module);
  return success(wellShaped && wellTyped);
}

ExitStatus
Job::transform(const std::function<LogicalResult(PassManager &)> &addPasses) {
  PassManager manager(&context, ModuleOp::getOperationName(),
                      PassManager::Nesting::Implicit);
  // It fails only in a host that has not registered MLIR's flags.
  if (caller == Caller::Tool)
    (void)applyPassManagerCLOptions(manager);
  bool isDefault = !addPasses && !options.repairOnly;
  if (addPasses) {
    if (failed(addPasses(manager)))
      return ExitStatus::BadCommandLine;
  } else if (options.repairOnly) {
    manager.addPass(createCheckShapesPass());
    manager.addPass(createRepairPass());
    manager.addPass(createCheckTypesPass());
  } else {
    chooser->applyPolicy();
    if (source && streamsWeights && !needsWholeOutcome(*this))
      buildBriefPipeline(manager, policy, &paintLog);
    else
      buildMixedPrecisionPipeline(manager, policy, &paintLog);
  }
  SizesByFunction sizes;
  if (!addPasses) {
    manager.addPass(createTakeSizesPass(sizes));
    // Our passes end with a check of their own. This one takes as long as they
    // do.
    manager.enableVerifier(false);
  }
  if (needsWholeOutcome(*this))
    arrival = recordOutcome(*this);
  before = Census(*module);
  if (failed(chooser->applyLowIo()))
    return ExitStatus::BadInput;
  std::unique_ptr<Measurer> measurer = Measurer::create(*this);
  if (ExitStatus status = measurer->calibrate(); status != ExitStatus::Done)
    return status;
  {
    ConversionProgress progress(*this, "converting", manager.size(), before.ops,
                                before.weightBytes);
    progress.follow(manager);
    if (failed(manager.run(*module)))
      return ExitStatus::BadInput;
  }
  chooser->checkLowOutputs();
  outcome = recordOutcome(*this, sizes);
  sizes.clear();
  after = Census(*module);
  printSummary(*this);
  if (failed(printExplanations(*this)))
    return ExitStatus::BadInput;
  if (ExitStatus status = measurer->verify(); status != ExitStatus::Done)
    return status;
  const Summary &summary = outcome.summary;
  if (summary.getLowShare() < options.minLowShare.value_or(0)) {
    error() << llvm::formatv("{0:P} of the FLOPs went low, and --min-low-share "
                             "asks for {1:P}",
                             summary.getLowShare(),
                             options.minLowShare.value_or(0))
                   .str();
    return ExitStatus::Missed;
  }
  return isDefault && failed(chooser->save()) ? ExitStatus::BadInput
                                              : ExitStatus::Done;
}

FailureOr<rt::Plan> Job::compile(func::FuncOp function, rt::Target target) {
  for (BlockArgument argument : function.getArguments())
    if (!isa<TensorType>(argument.getType()))
      return error() << "cannot run a model whose " << describeSource(argument)
                     << " is " << argument.getType() << ", not a tensor";
    else if (!cast<TensorType>(argument.getType()).hasStaticShape())
      return error() << "a plan needs static shapes, but "
                     << describeSource(argument) << " is " << argument.getType()
                     << "; give --input-shape "
                     << getInputName(function, argument.getArgNumber())
                     << "=SHAPE";
  if (failed(prepareForPlan(function)))
    return failure();
  return compilePlan(
      function, {target, options.exact, options.tf32, options.embedKernelIR});
}

ExitStatus Job::finish(ExitStatus status) {
  auto commitWith = [&](OutputFiles &group,
                        function_ref<bool(StringRef)> takes) {
    for (const std::string &path : options.getReports()) {
      if (!takes(path))
        continue;
      raw_ostream *stream = group.open(path);
      if (!stream)
        return failure();
      writeReport(*this, status, path, *stream);
    }
    return group.commit();
  };
  // What has gone down a stream cannot be taken back, so those reports wait.
  auto isFile = [](StringRef path) { return !OutputFiles::isStream(path); };
  if (status == ExitStatus::Done && failed(commitWith(files, isFile)))
    status = ExitStatus::BadInput;
  if (files.hasRefused())
    return status;
  OutputFiles reports(context, caller == Caller::Tool);
  auto isLeft = [&](StringRef path) {
    return status != ExitStatus::Done || !isFile(path);
  };
  return succeeded(commitWith(reports, isLeft)) ? status : ExitStatus::BadInput;
}
