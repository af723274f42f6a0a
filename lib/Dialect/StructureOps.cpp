// Which values control flow ties together.

#include "amp/Dialect/Names.h"
#include "amp/Dialect/Ops.h"

using namespace mlir;
using namespace amp;

static MutableArrayRef<OpOperand> getYielded(Region &region) {
  return region.front().getTerminator()->getOpOperands();
}

static TypeGroup tie(Operation *op, ArrayRef<OpOperand *> uses,
                     ArrayRef<Value> definitions) {
  TypeGroup group{.painted = true};
  group.uses.assign(uses.begin(), uses.end());
  group.definitions.assign(definitions.begin(), definitions.end());
  auto signature = op->getAttrOfType<SignatureAttr>(kSignatureAttr);
  if (signature && !signature.getAllowed().empty())
    group.allowed = signature.getAllowed().front();
  return group;
}

static LogicalResult verifyBody(Operation *op, Region &region, size_t arguments,
                                size_t yields) {
  Block &body = region.front();
  if (body.empty() || !isa<YieldOp>(body.back()))
    return op->emitOpError("body must end in amp.yield");
  if (body.getNumArguments() != arguments)
    return op->emitOpError() << "body must take " << arguments
                             << " values, but takes " << body.getNumArguments();
  if (body.back().getNumOperands() != yields)
    return op->emitOpError()
           << "body must yield " << yields << " values, but yields "
           << body.back().getNumOperands();
  return success();
}

LogicalResult IfOp::verifyRegions() {
  return success(
      succeeded(verifyBody(*this, getThenRegion(), 0, getNumResults())) &&
      succeeded(verifyBody(*this, getElseRegion(), 0, getNumResults())));
}

SmallVector<TypeGroup, 2> IfOp::getTypeGroups() {
  SmallVector<TypeGroup, 2> groups;
  for (auto [result, first, second] :
       llvm::zip(getOutputs(), getYielded(getThenRegion()),
                 getYielded(getElseRegion())))
    groups.push_back(tie(*this, {&first, &second}, result));
  return groups;
}

LogicalResult LoopOp::verifyRegions() {
  if (getNumResults() < getState().size())
    return emitOpError("needs a result for each value of its state");
  return verifyBody(*this, getRegion(), getNumOperands(), getNumResults() + 1);
}

SmallVector<TypeGroup, 2> LoopOp::getTypeGroups() {
  SmallVector<TypeGroup, 2> groups;
  for (auto [index, result] : llvm::enumerate(getOutputs())) {
    OpOperand *next = &getYielded(getRegion())[index + 1];
    if (index < getState().size())
      groups.push_back(tie(*this, {&(*this)->getOpOperand(index + 2), next},
                           {getRegion().getArgument(index + 2), result}));
    else
      groups.push_back(tie(*this, next, result));
  }
  return groups;
}

LogicalResult ScanOp::verifyRegions() {
  if (getNumScanInputs() < 1 || getNumScanInputs() > getNumOperands())
    return emitOpError("num_scan_inputs must be from 1 to its operand count");
  if (getNumResults() < getNumOperands() - getNumScanInputs())
    return emitOpError("needs a result for each value of its state");
  return verifyBody(*this, getRegion(), getNumOperands(), getNumResults());
}

SmallVector<TypeGroup, 2> ScanOp::getTypeGroups() {
  SmallVector<TypeGroup, 2> groups;
  size_t states = getNumOperands() - getNumScanInputs();
  for (auto [use, argument] :
       llvm::zip((*this)->getOpOperands(), getRegion().getArguments()))
    groups.push_back(tie(*this, &use, argument));
  for (auto [index, result, next] :
       llvm::enumerate(getOutputs(), getYielded(getRegion()))) {
    if (index >= states) {
      groups.push_back(tie(*this, &next, result));
      continue;
    }
    groups[index].uses.push_back(&next);
    groups[index].definitions.push_back(result);
  }
  return groups;
}
