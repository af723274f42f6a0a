#include "NodeBuilder.h"

#include "amp/Dialect/Ops.h"

using namespace mlir;
using namespace amp;

/// The opset whose operators stand in for the format's own.
static constexpr int64_t kOnnxVersion = 21;

Type NodeBuilder::getElement(const Term &term) const {
  return getElementType(term.value);
}

Operation *NodeBuilder::makeOp(StringRef name, ArrayRef<Term> operands,
                               Attributes attributes, ArrayRef<Type> elements) {
  OperationState state(b.getLoc(), ("amp." + name).str());
  for (const Term &operand : operands)
    state.addOperands(operand.value ? operand.value
                                    : makeOp("none", {}, {}, {})->getResult(0));
  state.addAttributes(attributes);
  for (Type element : elements)
    state.addTypes(UnrankedTensorType::get(element));
  if (name == "none")
    state.addTypes(b.getNoneType());
  return made.emplace_back(b.create(state), SmallVector<Term, 2>(operands)).op;
}

Value NodeBuilder::make(StringRef name, ArrayRef<Term> operands,
                        Attributes attributes, Type element) {
  return makeOp(name, operands, attributes,
                element ? element : getElement(operands.front()))
      ->getResult(0);
}

Value NodeBuilder::makeOnnx(StringRef kind, ArrayRef<Term> operands,
                            Attributes parameters, ArrayRef<Type> elements) {
  Type usual = getElement(operands.front());
  return makeOp("foreign", operands,
                {textAttr("kind", kind), intAttr("version", kOnnxVersion),
                 attr("parameters", b.getDictionaryAttr(parameters))},
                elements.empty() ? usual : elements)
      ->getResult(0);
}

Value NodeBuilder::makeConstant(DenseElementsAttr elements) {
  return made.emplace_back(ConstantOp::create(b, elements.getType(), elements))
      .op->getResult(0);
}

Value NodeBuilder::number(double value, Type element) {
  element = element ? element : getOutput();
  Attribute scalar =
      element.isFloat()
          ? Attribute(b.getFloatAttr(element, value))
          : b.getIntegerAttr(element, static_cast<int64_t>(value));
  return makeConstant(
      DenseElementsAttr::get(RankedTensorType::get({}, element), scalar));
}

Term NodeBuilder::convert(Term x, Type element) {
  return getElement(x) == element ? x : make("cast", x, {}, element);
}

Value NodeBuilder::measure(Term x, int64_t start, int64_t end) {
  SmallVector<NamedAttribute> bounds = {intAttr("start", start)};
  if (end != INT64_MAX)
    bounds.push_back(intAttr("end", end));
  return make("shape", x, bounds, b.getI64Type());
}
