#include "Lowering.h"

using namespace mlir;

namespace amp::tf {

/// The opset whose operators stand in for TensorFlow's.
static constexpr int64_t kOnnxVersion = 21;

const Lowerer *findLowerer(StringRef op) {
  static const Lowerers kLowerers = [] {
    Lowerers lowerers;
    for (auto add : {addMathLowerers, addLayerLowerers, addDataLowerers,
                     addSelectionLowerers})
      add(lowerers);
    return lowerers;
  }();
  auto found = kLowerers.find(op);
  return found == kLowerers.end() ? nullptr : &found->second;
}

SmallVector<Term> Lowering::ins(size_t count) const {
  return llvm::map_to_vector(llvm::seq(std::min(count, inputs.size())),
                             [&](size_t index) { return in(index); });
}

Term Lowering::widen(unsigned index) {
  Value input = inputs[index];
  if (!getElementType(input).isF32()) {
    widening = CastOp::create(b, input.getLoc(),
                              UnrankedTensorType::get(b.getF32Type()), input);
    input = widening->getResult(0);
  }
  return {input, index};
}

std::optional<int64_t> Lowering::rank(unsigned index) const {
  const std::optional<Shape> &shape = shapes.get(inputs[index]).shape;
  return shape ? std::optional<int64_t>(shape->size()) : std::nullopt;
}

std::optional<int64_t> Lowering::size(unsigned index, int64_t axis) const {
  int64_t count = rank(index).value_or(0);
  if (axis >= count || axis < -count)
    return std::nullopt;
  return (*shapes.get(inputs[index]).shape)[llvm::mod(axis, count)]
      .getConstant();
}

std::optional<Ints> Lowering::readInts(unsigned index) const {
  const auto &contents = shapes.get(inputs[index]).contents;
  if (!contents)
    return std::nullopt;
  return ShapeFacts{llvm::map_to_vector<4>(
                        *contents, [](const Element &e) { return e.integer; })}
      .getStaticShape();
}

std::optional<int64_t> Lowering::readInt(unsigned index) const {
  std::optional<Ints> values = readInts(index);
  return values && values->size() == 1 ? std::optional(values->front())
                                       : std::nullopt;
}

std::optional<double> Lowering::readReal(unsigned index) const {
  const auto &contents = shapes.get(inputs[index]).contents;
  return contents && contents->size() == 1 ? contents->front().real
                                           : std::nullopt;
}

bool Lowering::getFlag(StringRef name, bool otherwise) const {
  const AttrValue &value = getAttr(node, name);
  return value.has_b() ? value.b() : otherwise;
}

int64_t Lowering::getInt(StringRef name, int64_t otherwise) const {
  const AttrValue &value = getAttr(node, name);
  return value.has_i() ? value.i() : otherwise;
}

float Lowering::getReal(StringRef name, float otherwise) const {
  const AttrValue &value = getAttr(node, name);
  return value.has_f() ? value.f() : otherwise;
}

Type Lowering::getElement(const Term &term) const {
  return term.input && sites.inputs[*term.input].isPainted
             ? importElement(sites.inputs[*term.input].type, b.getContext())
             : getElementType(term.value);
}

Operation *Lowering::makeOp(StringRef name, ArrayRef<Term> operands,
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

Value Lowering::make(StringRef name, ArrayRef<Term> operands,
                     Attributes attributes, Type element) {
  return makeOp(name, operands, attributes,
                element ? element : getElement(operands.front()))
      ->getResult(0);
}

Value Lowering::makeOnnx(StringRef kind, ArrayRef<Term> operands,
                         Attributes parameters, ArrayRef<Type> elements) {
  Type usual = getElement(operands.front());
  return makeOp("foreign", operands,
                {textAttr("kind", kind), intAttr("version", kOnnxVersion),
                 attr("parameters", b.getDictionaryAttr(parameters))},
                elements.empty() ? usual : elements)
      ->getResult(0);
}

Value Lowering::makeConstant(DenseElementsAttr elements) {
  return made.emplace_back(ConstantOp::create(b, elements.getType(), elements))
      .op->getResult(0);
}

Value Lowering::number(double value, Type element) {
  element = element ? element : getOutput();
  Attribute scalar =
      element.isFloat()
          ? Attribute(b.getFloatAttr(element, value))
          : b.getIntegerAttr(element, static_cast<int64_t>(value));
  return makeConstant(
      DenseElementsAttr::get(RankedTensorType::get({}, element), scalar));
}

Term Lowering::convert(Term x, Type element) {
  return getElement(x) == element ? x : make("cast", x, {}, element);
}

Value Lowering::measure(Term x, int64_t start, int64_t end) {
  SmallVector<NamedAttribute> bounds = {intAttr("start", start)};
  if (end != INT64_MAX)
    bounds.push_back(intAttr("end", end));
  return make("shape", x, bounds, b.getI64Type());
}

} // namespace amp::tf
