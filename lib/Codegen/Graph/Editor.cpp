#include "Graph/Editor.h"

#include "Graph/Naming.h"
#include "Graph/OpKinds.h"
#include "amp/Dialect/Constants.h"
#include "amp/Dialect/Names.h"
#include "llvm/ADT/StringExtras.h"

#include <cstring>

using namespace mlir;

namespace amp::codegen {

RankedTensorType withShape(Value value, Shape shape) {
  return RankedTensorType::get(shape, getElementType(value));
}

rt::Dims getOrder(TransposeOp op) {
  rt::Dims order;
  int64_t rank = getRank(op.getInput());
  for (int64_t axis = 0; axis < rank; ++axis)
    order.push_back(op.getPerm()
                        ? wrapAxis((*op.getPerm())[axis], op.getInput())
                        : rank - 1 - axis);
  return order;
}

rt::Dims Editor::getCommonShape(ValueRange values) {
  rt::Dims common;
  for (Value value : values) {
    Shape shape = getShape(value);
    if (shape.size() > common.size())
      common.insert(common.begin(), shape.size() - common.size(), 1);
    for (auto [known, size] :
         llvm::zip(llvm::reverse(common), llvm::reverse(shape)))
      known = size == 1 ? known : size;
  }
  return common;
}

void Editor::nameAfter(ArrayRef<Operation *> ops) {
  if (std::string name = joinNames(ops, /*orTypes=*/false); !name.empty())
    setLoc(locateNode(getContext(), name, std::nullopt));
}

Value Editor::remake(Operation *op, Type type, ValueRange operands) {
  return create(OperationState(getLoc(), op->getName(), operands, type,
                               op->getAttrs()))
      ->getResult(0);
}

Value Editor::constant(ElementsAttr elements) {
  return ConstantOp::create(*this, elements.getType(), elements);
}

Value Editor::constant(Shape shape, Type element,
                       std::vector<std::byte> bytes) {
  auto type = RankedTensorType::get(shape, element);
  auto owner = std::make_shared<std::vector<std::byte>>(std::move(bytes));
  ArrayRef<char> data(reinterpret_cast<char *>(owner->data()), owner->size());
  size_t width = getByteWidth(element);
  if (data.drop_front(width) == data.drop_back(width))
    return constant(
        llvm::cast<DenseElementsAttr>(
            makeElements(type.clone(Shape()), "", {data.take_front(width)}))
            .resizeSplat(type));
  // Finding a free name takes a try for each resource that has it already.
  std::string name =
      "derived" + llvm::utohexstr(reinterpret_cast<uintptr_t>(owner.get()));
  return constant(makeElements(type, name, {data, owner}));
}

Value Editor::ints(ArrayRef<int64_t> values) {
  return constant(DenseElementsAttr::get(
      RankedTensorType::get(std::ssize(values), getI64Type()), values));
}

Value Editor::scalar(Type element, double value) {
  return constant(DenseElementsAttr::get(
      RankedTensorType::get({}, element),
      ArrayRef<Attribute>(getFloatAttr(element, value))));
}

Value Editor::cast(Value value, Type element) {
  if (Value narrow = skipWidening(value); getElementType(narrow) == element)
    return narrow;
  if (getElementType(value) == element)
    return value;
  if (ElementsAttr elements = getConstant(value);
      elements && element.isFloat() && getElementType(value).isFloat())
    return constant(convertElements(elements, element));
  return make<CastOp>(withElementType(value.getType(), element), value);
}

Value Editor::reshape(Value value, Shape shape) {
  if (Operation *source = value.getDefiningOp();
      source && isReshape(source) && getShape(value) != shape)
    value = source->getOperand(0);
  if (getShape(value) == shape)
    return value;
  if (ElementsAttr elements = getConstant(value);
      elements && !isEmpty(value) && getCount(shape) <= kSmallConstant) {
    ConstantBytes data = getBytes(elements);
    auto bytes = std::as_bytes(std::span(data.bytes));
    return constant(shape, getElementType(value), {bytes.begin(), bytes.end()});
  }
  return make<ReshapeOp>(withShape(value, shape), {value, ints(shape)},
                         getNamedAttr("allowzero", getI64IntegerAttr(1)));
}

Value Editor::raiseRank(Value value, int64_t rank) {
  rt::Dims shape = getShape(value);
  shape.insert(shape.begin(), rank - getRank(value), 1);
  return reshape(value, shape);
}

Value Editor::transpose(Value value, ArrayRef<int64_t> order) {
  rt::Dims shape = pick(getShape(value), order), axes = order;
  if (auto before = value.getDefiningOp<TransposeOp>()) {
    axes = pick(getOrder(before), order);
    value = before.getInput();
  }
  if (llvm::is_sorted(axes))
    return value;
  rt::Dims moved = axes;
  std::erase_if(moved,
                [&](int64_t axis) { return getShape(value)[axis] == 1; });
  if (getConstant(value) && llvm::is_sorted(moved))
    return reshape(value, shape);
  return make<TransposeOp>(withShape(value, shape), value,
                           getNamedAttr("perm", getDenseI64ArrayAttr(axes)));
}

Value Editor::swapLastAxes(Value value) {
  rt::Dims order = getAxisOrder(Layout::RowMajor, getRank(value));
  std::swap(order.back(), order[order.size() - 2]);
  return transpose(value, order);
}

Value Editor::expand(Value value, Shape shape) {
  if (getShape(value) == shape)
    return value;
  return make<ExpandOp>(withShape(value, shape), {value, ints(shape)});
}

Value Editor::slice(Value value, int64_t axis, int64_t start, int64_t count) {
  rt::Dims shape = getShape(value);
  if (std::exchange(shape[axis], count) == count)
    return value;
  return make<SliceOp>(withShape(value, shape),
                       {value, ints(start), ints(start + count), ints(axis)});
}

RankedTensorType withChannels(Value value, int64_t channels) {
  rt::Dims shape = getShape(value);
  shape[1] = channels;
  return RankedTensorType::get(shape, getElementType(value));
}

static Value padFilter(Value filter, int64_t channels) {
  RankedTensorType type = withChannels(filter, channels);
  ConstantBytes source = getBytes(getConstant(filter));
  size_t filters = type.getDimSize(0);
  size_t before = source.bytes.size() / filters;
  size_t after = before / getShape(filter)[1] * channels;
  std::vector<std::byte> padded(filters * after);
  for (size_t i = 0; i < filters; ++i)
    std::memcpy(&padded[i * after], &source.bytes[i * before], before);
  return Editor(filter.getDefiningOp())
      .constant(type.getShape(), type.getElementType(), std::move(padded));
}

void FilterPadder::pad(ConvOp conv, int64_t channels) {
  Value &filter = padded[{conv.getFilter(), channels}];
  if (!filter)
    filter = padFilter(conv.getFilter(), channels);
  conv.getFilterMutable().set(filter);
}

} // namespace amp::codegen
