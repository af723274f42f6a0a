#include "Lowering.h"

using namespace mlir;

namespace amp::tf {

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

} // namespace amp::tf
