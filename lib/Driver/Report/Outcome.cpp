#include "Job.h"
#include "amp/Dialect/Names.h"
#include "amp/Dialect/Ops.h"

using namespace mlir;
using namespace amp;

Outcome amp::recordOutcome(const Job &job) {
  Outcome outcome{summarize(*job.module)};
  job.module.get().walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (!isComputation(op))
      return;
    auto text = [&](StringRef name, StringRef otherwise) {
      auto value = op->getAttrOfType<StringAttr>(name);
      return (value ? value.getValue() : otherwise).str();
    };
    Type type = getPrecision(op);
    StringRef unpainted =
        !type ? "it has no float operand"
        : op->hasAttr(kSignatureAttr) || !isa<ForeignOp>(op)
            ? "it keeps its type"
            : "nothing describes this op, so it keeps its types";
    if (!type && op->getNumResults())
      type = getElementType(op->getResult(0));
    outcome.decisions.push_back({getNodeName(op).str(), getOpType(op).str(),
                                 text(kListAttr, "none"),
                                 type ? llvm::formatv("{0}", type).str() : "",
                                 text(kReasonAttr, unpainted),
                                 isa<MatmulOp, GemmOp, ConvOp>(op) &&
                                     toFloatSet(type) && !isLow(type)});
  });
  return outcome;
}

LogicalResult amp::printExplanations(Job &job) { return success(); }
