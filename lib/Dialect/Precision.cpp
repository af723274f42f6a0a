// Float types, and type groups from signatures.

#include "amp/Dialect/Names.h"
#include "amp/Dialect/Ops.h"

using namespace mlir;
using namespace amp;

#include "amp/Dialect/Interfaces.cpp.inc"

FloatSet amp::toFloatSet(Type element) {
  if (!element)
    return 0;
  return element.isF16()    ? kF16
         : element.isBF16() ? kBF16
         : element.isF32()  ? kF32
         : element.isF64()  ? kF64
                            : 0;
}

SmallVector<Type, 4> amp::getMembers(FloatSet set, MLIRContext *context) {
  SmallVector<Type, 4> members = {
      Float16Type::get(context), BFloat16Type::get(context),
      Float32Type::get(context), Float64Type::get(context)};
  llvm::erase_if(members, [&](Type type) { return !(toFloatSet(type) & set); });
  return members;
}

Type amp::getWidest(Type a, Type b) {
  if (a == b)
    return a;
  if (a.isF64() || b.isF64())
    return Float64Type::get(a.getContext());
  return Float32Type::get(a.getContext());
}

Type amp::getElementType(Type type) {
  if (auto sequence = dyn_cast<SequenceType>(type))
    return sequence.getElementType();
  if (auto tensor = dyn_cast<TensorType>(type))
    return tensor.getElementType();
  return type;
}

Type amp::withElementType(Type type, Type element) {
  if (isa<SequenceType>(type))
    return SequenceType::get(type.getContext(), element);
  if (auto tensor = dyn_cast<TensorType>(type))
    return tensor.cloneWith(std::nullopt, element);
  return element;
}

SmallVector<Value> TypeGroup::getValues() const {
  SmallVector<Value> values;
  for (OpOperand *use : uses)
    values.push_back(use->get());
  values.append(definitions);
  return values;
}

/// Expands the letters of an op's definition, which Base.td explains.
static SignatureAttr parseLetters(Operation *op, StringRef text) {
  std::string letters = "T";
  auto expand = [&](StringRef side, unsigned count) {
    SmallVector<int> variables;
    for (size_t i = 0; i < count; ++i) {
      char letter = side[std::min(i, side.size() - 1)];
      if (letter != '_' && !llvm::is_contained(letters, letter))
        letters += letter;
      variables.push_back(
          letter == '_' ? -1 : static_cast<int>(letters.find(letter)));
    }
    return variables;
  };
  auto [left, right] = text.split('>');
  SmallVector<int> operands = expand(left, op->getNumOperands());
  SmallVector<int> results = expand(right, op->getNumResults());
  SmallVector<unsigned> allowed;
  for (char letter : letters)
    allowed.push_back(letter == 'f' ? kF32 : kAnyFloat);
  return SignatureAttr::get(op->getContext(), "", operands, results, allowed);
}

SmallVector<TypeGroup, 2> amp::detail::getSignatureGroups(Operation *op,
                                                          StringRef fallback) {
  auto signature = op->getAttrOfType<SignatureAttr>(kSignatureAttr);
  if (!signature)
    signature = parseLetters(op, fallback);

  SmallVector<TypeGroup, 2> groups;
  for (FloatSet allowed : signature.getAllowed())
    groups.push_back({.allowed = allowed, .painted = groups.empty()});
  for (auto [use, variable] :
       llvm::zip(op->getOpOperands(), signature.getOperands()))
    if (variable >= 0 && !isa<NoneType>(use.get().getType()))
      groups[variable].uses.push_back(&use);
  for (auto [result, variable] :
       llvm::zip(op->getResults(), signature.getResults()))
    if (variable >= 0 && !isa<NoneType>(result.getType()))
      groups[variable].definitions.push_back(result);
  llvm::erase_if(groups, [](const TypeGroup &group) {
    return group.uses.empty() && group.definitions.empty();
  });
  return groups;
}
