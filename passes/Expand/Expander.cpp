#include "Expander.h"

#include "amp/Dialect/Constants.h"
#include "amp/Dialect/Geometry.h"

using namespace mlir;

namespace amp::expansion {

int64_t countElements(ArrayRef<int64_t> sizes) {
  return ShapedType::getNumElements(sizes);
}

Sizes join(std::initializer_list<ArrayRef<int64_t>> parts) {
  Sizes all;
  for (ArrayRef<int64_t> part : parts)
    llvm::append_range(all, part);
  return all;
}

bool isSound(ArrayRef<int64_t> list, int64_t count, int64_t least) {
  return std::ssize(list) == count && llvm::all_of(list, [&](int64_t value) {
           return value >= least && value <= INT32_MAX;
         });
}

Value Expander::wide(unsigned index) {
  Value value = operand(index);
  return isLow(getElementType(value)) ? cast(value, b.getF32Type()) : value;
}

ArrayRef<int64_t> Expander::shape(unsigned index) const {
  return mlir::cast<RankedTensorType>(operand(index).getType()).getShape();
}

Sizes Expander::readInts(unsigned index) const {
  std::vector<double> reals = readReals(index);
  Sizes values;
  // Far beyond any size, and safe to add to.
  for (double real : reals)
    values.push_back(static_cast<int64_t>(
        std::isnan(real) ? 0 : std::clamp(real, -0x1p52, 0x1p52)));
  return values;
}

std::vector<double> Expander::readReals(unsigned index) const {
  if (!has(index))
    return {};
  return ArrayRef<double>(getReals(getConstant(operand(index))));
}

std::optional<int64_t> Expander::checkAxis(int64_t axis, int64_t rank) {
  std::optional<int64_t> normal = normalizeAxis(axis, rank);
  if (!normal)
    fail("it has axis {0}, but there are only {1} axes", axis, rank);
  return normal;
}

NamedAttrList Expander::keepAttributes(StringRef name) const {
  NamedAttrList kept;
  for (StringAttr key : OperationName(name, b.getContext()).getAttributeNames())
    if (Attribute value = get(key))
      kept.set(key, value);
  return kept;
}

Value Expander::make(StringRef name, ArrayRef<Value> operands,
                     ArrayRef<NamedAttribute> attributes, Type element) {
  OperationState state(b.getLoc(), ("amp." + name).str());
  for (Value each : operands)
    state.addOperands(each ? each : NoneOp::create(b, b.getNoneType()));
  state.addAttributes(attributes);
  state.addTypes(UnrankedTensorType::get(
      element ? element : getElementType(operands.front())));
  return b.create(state)->getResult(0);
}

static Value makeConstant(ImplicitLocOpBuilder &b, DenseElementsAttr elements) {
  return ConstantOp::create(b, elements.getType(), elements);
}

Value Expander::ints(ArrayRef<int64_t> values) {
  return makeConstant(b, b.getI64TensorAttr(values));
}

Value Expander::integer(int64_t value) {
  return makeConstant(b, DenseElementsAttr::get(
                             RankedTensorType::get({}, b.getI64Type()), value));
}

Value Expander::number(double value, Value like) {
  Type element = getElementType(like);
  Attribute scalar =
      element.isFloat()
          ? Attribute(b.getFloatAttr(element, value))
          : b.getIntegerAttr(element, static_cast<int64_t>(value));
  return makeConstant(
      b, DenseElementsAttr::get(RankedTensorType::get({}, element), scalar));
}

Value Expander::iota(int64_t count, int64_t trailing, int64_t step) {
  Value numbers = make("range", {integer(0), integer(count), integer(1)});
  if (step != 1)
    numbers = mul(numbers, integer(step));
  return trailing ? reshape(numbers, join({count, Sizes(trailing, 1)}))
                  : numbers;
}

Value Expander::cast(Value x, Type element) {
  return getElementType(x) == element ? x : make("cast", x, {}, element);
}

Value Expander::reshape(Value x, ArrayRef<int64_t> sizes) {
  return make("reshape", {x, ints(sizes)}, intAttr("allowzero", 1));
}

Value Expander::slice(Value x, int64_t axis, int64_t start, int64_t end) {
  return make("slice", {x, ints(start), ints(end), ints(axis)});
}

Value Expander::pad(Value x, int64_t axis, int64_t before, int64_t after) {
  if (before == 0 && after == 0)
    return x;
  return make("pad", {x, ints({before, after}), Value(), ints(axis)});
}

} // namespace amp::expansion
