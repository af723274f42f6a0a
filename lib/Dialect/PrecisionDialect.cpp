// The type groups that most ops have.

#include "amp/Dialect/PrecisionDialect.h"

using namespace mlir;
using namespace amp;

bool amp::isFloatTensor(Value value) {
  return isa<TensorType>(value.getType()) && toFloatSet(getElementType(value));
}

SmallVector<TypeGroup, 2> amp::groupFloats(ArrayRef<OpOperand *> uses,
                                           ValueRange definitions) {
  TypeGroup group{.allowed = kF16 | kBF16 | kF32, .painted = true};
  llvm::copy_if(uses, std::back_inserter(group.uses),
                [](OpOperand *use) { return isFloatTensor(use->get()); });
  llvm::copy_if(definitions, std::back_inserter(group.definitions),
                isFloatTensor);
  if (group.uses.empty() && group.definitions.empty())
    return {};
  for (Value value : group.getValues())
    group.allowed |= toFloatSet(getElementType(value));
  return {std::move(group)};
}

static SmallVector<OpOperand *> getUses(Operation *op) {
  return llvm::to_vector(llvm::make_pointer_range(op->getOpOperands()));
}

SmallVector<TypeGroup, 2> amp::groupFloats(Operation *op) {
  return groupFloats(getUses(op), op->getResults());
}

SmallVector<TypeGroup, 2> amp::groupAccumulating(Operation *op,
                                                 unsigned factors) {
  SmallVector<OpOperand *> uses = getUses(op);
  factors = std::min(factors, op->getNumOperands());
  SmallVector<TypeGroup, 2> groups =
      groupFloats(ArrayRef(uses).take_front(factors), {});
  SmallVector<TypeGroup, 2> sums =
      groupFloats(ArrayRef(uses).drop_front(factors), op->getResults());
  if (groups.empty() || sums.empty())
    return {};
  sums.front().painted = false;
  groups.push_back(std::move(sums.front()));
  return groups;
}
