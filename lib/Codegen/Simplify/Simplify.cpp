#include "Simplify/Simplify.h"

#include "amp/Dialect/Names.h"

using namespace mlir;

namespace amp::codegen {
namespace {

struct SameComputation : llvm::DenseMapInfo<Operation *> {
  static unsigned getHashValue(Operation *op) {
    return OperationEquivalence::computeHash(
        op, OperationEquivalence::directHashValue,
        OperationEquivalence::ignoreHashValue,
        OperationEquivalence::IgnoreLocations);
  }
  static bool isEqual(Operation *lhs, Operation *rhs) {
    auto isMarker = [](Operation *op) {
      return op == getEmptyKey() || op == getTombstoneKey();
    };
    if (lhs == rhs || isMarker(lhs) || isMarker(rhs))
      return lhs == rhs;
    return OperationEquivalence::isEquivalentTo(
        lhs, rhs, OperationEquivalence::IgnoreLocations);
  }
};

/// Leaves one of each set of equal ops, and none that is unused.
void sweep(Block &block) {
  DenseSet<Operation *, SameComputation> seen;
  for (Operation &op : block.without_terminator())
    if (auto [first, isNew] = seen.insert(&op); !isNew)
      op.replaceAllUsesWith(*first);
  SmallVector<Operation *> ops = listOps(block);
  for (Operation *op : llvm::reverse(ops))
    if (op->use_empty())
      op->erase();
}

} // namespace

LogicalResult simplify(Block &block, rt::Target target) {
  // These number the nodes of the source, and would keep equal ops apart.
  for (Operation &op : block)
    for (StringRef name : {kWholeAttr, kPartAttr})
      op.removeDiscardableAttr(name);
  auto apply = [&](auto rewrite, auto... arguments) {
    rewrite(block, arguments...);
    sweep(block);
  };
  auto settle = [&] {
    apply(tidyViews);
    if (failed(foldConstants(block)))
      return failure();
    apply(tidyViews);
    return success();
  };
  if (failed(settle()))
    return failure();
  apply(raiseProducts);
  apply(foldPads);
  apply(foldAffines);
  apply(recogniseFunctions);
  apply(recogniseAttention, target);
  apply(mergeProjections);
  if (target.kind == rt::DeviceKind::Cuda)
    apply(padOutputChannels);
  return settle();
}

} // namespace amp::codegen
