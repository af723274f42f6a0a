#include "Choices/LowIo.h"

#include "Job.h"
#include "amp/Analysis/TypeGraph.h"
#include "amp/Dialect/Constants.h"
#include "amp/Dialect/Names.h"

using namespace mlir;
using namespace amp;

LowIo amp::findLowIo(Job &job, func::FuncOp function,
                     ArrayRef<std::string> patterns) {
  unsigned inputs = function.getNumArguments();
  std::vector<std::string> names;
  names.reserve(inputs + function.getNumResults());
  for (unsigned i = 0; i < inputs; ++i)
    names.push_back(getInputName(function, i));
  for (unsigned i = 0; i < function.getNumResults(); ++i)
    names.push_back(getOutputName(function, i));
  auto types = llvm::to_vector(function.getArgumentTypes());
  llvm::append_range(types, function.getResultTypes());

  LowIo found;
  llvm::BitVector chosen(names.size());
  for (const std::string &pattern : patterns) {
    SmallVector<unsigned> matches = matchNames(pattern, names);
    llvm::erase_if(matches, [&](unsigned i) {
      return i < inputs && function.getArgAttr(i, kVariableAttr) &&
             names[i] != pattern;
    });
    // A sequence cannot be cast, and f64 stays f64.
    auto fitting = llvm::filter_to_vector(matches, [&](unsigned i) {
      return isa<TensorType>(types[i]) && isMixable(getElementType(types[i]));
    });
    for (unsigned i : fitting)
      chosen.set(i);
    if (!fitting.empty()) {
      found.patterns.push_back(pattern);
      continue;
    }
    InFlightDiagnostic warning = emitWarning(UnknownLoc::get(&job.context));
    warning << "--low-io '" << pattern << "' ";
    if (matches.empty()) {
      warning << "matches no input or output";
      suggestNearestNames(warning, pattern, names);
    } else {
      warning << "matches no tensor of f32, f16 or bf16: '" << names[matches[0]]
              << "' is " << types[matches[0]];
    }
  }
  for (unsigned i : chosen.set_bits())
    (i < inputs ? found.inputs : found.outputs)
        .push_back(i < inputs ? i : i - inputs);
  return found;
}

void amp::warnOfUnfitOutputs(Job &job, func::FuncOp function,
                             ArrayRef<unsigned> outputs) {
  for (unsigned index : outputs) {
    Value output = function.front().getTerminator()->getOperand(index);
    Value source = skipCasts(output);
    Operation *op = source.getDefiningOp();
    auto low = cast<FloatType>(getElementType(output));
    if (!op || !toFloatSet(getElementType(source)))
      continue;
    // An op's ranges do not tell its results apart.
    bool alone = op->getNumResults() == 1;
    ElementsAttr elements = getConstant(source);
    double proven = elements ? checkFit(elements, low).largest
                    : alone  ? job.paintLog.ops.lookup(op).bounds.gap()
                             : 0;
    double measured = alone && job.findings.ranges.contains(op)
                          ? job.findings.ranges.at(op).peak()
                          : 0;
    double peak = std::max(proven, measured);
    llvm::APFloat rounded(peak);
    bool inexact = false;
    rounded.convert(low.getFloatSemantics(), llvm::APFloat::rmNearestTiesToEven,
                    &inexact);
    if (!std::isfinite(peak) || rounded.isFinite())
      continue;
    InFlightDiagnostic warning = emitWarning(UnknownLoc::get(&job.context));
    warning << "the output '" << getOutputName(function, index)
            << "' does not fit " << low << ": " << describe(op)
            << (measured > proven ? " reached " : " reaches at least ")
            << llvm::formatv("{0}", llvm::format("%.3g", peak)).str()
            << (measured > proven ? " on the samples" : "")
            << ", which becomes infinite";
    warning.attachNote() << "help: leave it out of --low-io"
                         << (low.isF16() ? ", or use --dtype bf16" : "");
  }
}
