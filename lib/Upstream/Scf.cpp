// The conditionals and loops of scf and affine, so that the guards see a
// running sum.

#include "Models.h"

using namespace mlir;
using namespace amp;
using namespace amp::upstream;

namespace {
struct ScfModel : DialectModel {
  using DialectModel::DialectModel;

  StringRef getLikeness(Operation *op) const final {
    return llvm::StringSwitch<StringRef>(getMnemonic(op))
        .Case("if", "amp.if")
        .Cases("for", "while", "amp.loop")
        .Default({});
  }
  Groups getTypeGroups(Operation *op) const final;
};
} // namespace

Groups ScfModel::getTypeGroups(Operation *op) const {
  Groups groups;
  StringRef name = getMnemonic(op);
  if (name == "if" && op->getNumResults()) {
    for (auto [result, first, second] :
         llvm::zip(op->getResults(), getYielded(op, 0), getYielded(op, 1)))
      groups.append(groupFloats({&first, &second}, result));
  } else if (name == "for") {
    // The bounds and the step come first, as does the induction variable.
    for (auto [start, state, next, result] :
         llvm::zip(op->getOpOperands().take_back(op->getNumResults()),
                   op->getRegion(0).getArguments().drop_front(),
                   getYielded(op, 0), op->getResults()))
      groups.append(groupFloats({&start, &next}, {state, result}));
  } else if (name == "while") {
    for (auto [start, state, next] :
         llvm::zip(op->getOpOperands(), op->getRegion(0).getArguments(),
                   getYielded(op, 1)))
      groups.append(groupFloats({&start, &next}, state));
    for (auto [passed, argument, result] :
         llvm::zip(getYielded(op, 0).drop_front(),
                   op->getRegion(1).getArguments(), op->getResults()))
      groups.append(groupFloats(&passed, {argument, result}));
  }
  return groups;
}

std::unique_ptr<DialectModel> upstream::createScfModel(Dialect *dialect) {
  return std::make_unique<ScfModel>(dialect);
}
