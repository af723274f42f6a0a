#include "Lowering.h"

#include "OpTable.h"
#include "amp/Dialect/Constants.h"

using namespace mlir;

namespace amp::torch {

void Lowerers::addMany(StringRef names, const Lowerer &lowerer) {
  for (StringRef name : llvm::split(names, ' '))
    byName[name] = lowerer;
}

void Lowerers::add(StringRef names,
                   const std::function<Term(Lowering &)> &lowerer) {
  addMany(names, [=](Lowering &n) { return Values{lowerer(n).value}; });
}

const Lowerer *findLowerer(StringRef base) {
  static const Lowerers kAll = [] {
    Lowerers all;
    for (auto add : {addFactoryLowerers, addIndexingLowerers, addLayerLowerers,
                     addMathLowerers, addNormLowerers, addRecurrentLowerers,
                     addReductionLowerers, addSizeLowerers, addViewLowerers})
      add(all);
    return all;
  }();
  if (StringRef view = base;
      view.consume_back("_copy") && getAliasing(view) == Aliasing::Always)
    base = view;
  auto found = kAll.byName.find(base);
  return found == kAll.byName.end() ? nullptr : &found->second;
}

Type Lowering::getOutput(unsigned index) const {
  if (standIn)
    return getElementType(standIn);
  require(index < node.outputs.size() && node.outputs[index]);
  return node.outputs[index]->element;
}

Value Lowering::number(double value, Type element) {
  element = element ? element : getOutput();
  if (isLow(element))
    return to(NodeBuilder::number(value, b.getF32Type()), element).value;
  require(element.isFloat() ||
          (element.isInteger() && std::abs(value) < 0x1p63));
  return NodeBuilder::number(element.isInteger(1) ? value != 0 : value,
                             element);
}

bool Lowering::isRead(size_t output) const {
  return output < node.outputs.size() && node.outputs[output] &&
         node.outputs[output]->isRead;
}

StringRef Lowering::getFirstName() const {
  require(!node.arguments.empty());
  return node.arguments.front().name;
}

Item &Lowering::getItem(StringRef name) const {
  require(has(name) && node.find(name)->items.size() == 1);
  return *node.findItem(name);
}

MutableArrayRef<Item> Lowering::list(StringRef name) const {
  require(node.find(name));
  return node.find(name)->items;
}

Term Lowering::in(Item &item) {
  require(item.use.source && isPlainElement(getElementType(item.use.source)));
  if (!item.isTensor())
    return item.use.source;
  items.push_back(&item);
  return {item.use.source, items.size() - 1};
}

Term Lowering::promote(Item &item, Type element) {
  element = element ? element : getOutput();
  if (item.kind == Item::Kind::Int && element.isInteger() &&
      !element.isInteger(1))
    return makeConstant(DenseElementsAttr::get(
        RankedTensorType::get({}, element),
        APInt(64, item.integer).trunc(element.getIntOrFloatBitWidth())));
  if (item.kind == Item::Kind::Int || item.kind == Item::Kind::Real ||
      item.kind == Item::Kind::Bool)
    return number(item.real, element);
  item.use.promotes = true;
  return to(in(item), element);
}

Term Lowering::adapt(StringRef name) {
  Item &item = getItem(name);
  Term x = item.isTensor() ? to(in(item).value, getOutput()) : promote(item);
  return x.value;
}

Term Lowering::to(Term x, Type element) {
  if (getElement(x) == element)
    return x;
  if (!isLow(element) && !element.isF32())
    return convert(x, element);
  return {CastOp::create(b, UnrankedTensorType::get(element), x.value),
          x.input};
}

Term Lowering::wide(Term x) {
  if (x.value)
    wideValues.insert(x.value);
  return x;
}

const Variable &Lowering::stated(StringRef name) const {
  const Item &item = getItem(name);
  require(item.variable && item.variable->sizes);
  return *item.variable;
}

int64_t Lowering::rank(StringRef name) const {
  return std::ssize(*stated(name).sizes);
}

std::optional<int64_t> Lowering::size(int64_t axis) const {
  int64_t size = (*stated().sizes)[wrap(axis, rank())];
  return size < 0 ? std::nullopt : std::optional(size);
}

int64_t Lowering::getInt(StringRef name,
                         std::optional<int64_t> otherwise) const {
  if (otherwise && !has(name))
    return *otherwise;
  const Item &item = getItem(name);
  require(item.kind == Item::Kind::Int || item.kind == Item::Kind::Bool);
  return item.integer;
}

double Lowering::getReal(StringRef name,
                         std::optional<double> otherwise) const {
  if (otherwise && !has(name))
    return *otherwise;
  const Item &item = getItem(name);
  return item.kind == Item::Kind::Real ? item.real
                                       : static_cast<double>(getInt(name));
}

StringRef Lowering::getString(StringRef name, StringRef otherwise) const {
  return has(name) ? StringRef(getItem(name).text) : otherwise;
}

Ints Lowering::getInts(StringRef name) const {
  Ints values;
  for (const Item &item : has(name) ? list(name) : ArrayRef<Item>()) {
    require(item.kind == Item::Kind::Int);
    values.push_back(item.integer);
  }
  return values;
}

Ints Lowering::getEach(StringRef name, int64_t count,
                       std::optional<int64_t> otherwise) const {
  Ints values = getInts(name);
  if (values.empty() && otherwise)
    values.push_back(*otherwise);
  if (values.size() == 1)
    values.assign(count, int64_t{values.front()});
  require(std::ssize(values) == count &&
          llvm::all_of(values,
                       [](int64_t value) { return llvm::isUInt<31>(value); }));
  return values;
}

int64_t Lowering::wrap(int64_t axis, int64_t rank) {
  require(axis >= -rank && axis < rank);
  return axis < 0 ? axis + rank : axis;
}

int64_t Lowering::getAxis(StringRef name, std::optional<int64_t> otherwise,
                          std::optional<int64_t> axes) const {
  return wrap(getInt(name, otherwise), axes ? *axes : rank());
}

Value Lowering::sizes(ArrayRef<Item> given) {
  Ints known;
  for (const Item &item : given)
    if (item.kind == Item::Kind::Int)
      known.push_back(item.integer);
  if (known.size() == given.size())
    return ints(known);
  return concat(llvm::map_to_vector(given, [&](const Item &item) -> Term {
    if (item.kind == Item::Kind::Int)
      return ints(item.integer);
    require(item.use.source && item.variable->element.isInteger(64) &&
            !item.isTensor());
    return unsqueeze(item.use.source, 0);
  }));
}

Value Lowering::measure(Term x, int64_t start, int64_t end) {
  Value source = x.value;
  while (source.getDefiningOp<CastOp>())
    source = source.getDefiningOp()->getOperand(0);
  ElementsAttr elements = getConstant(source);
  if (!elements || start < 0 || end < 0)
    return NodeBuilder::measure(x, start, end);
  ArrayRef<int64_t> all = elements.getShapedType().getShape().take_front(end);
  return ints(all.drop_front(std::min<size_t>(start, all.size())));
}

Value Lowering::countTo(Term count) {
  return make("range", {integer(0), scalar(count), integer(1)});
}

Value Lowering::sliceAlong(Term x, int64_t axis, Term start, Term end,
                           Term step) {
  return make("slice",
              {x, start, end, ints(axis), step.value ? step : ints(1)});
}

Value Lowering::moveAxes(Term x, int64_t rank, int64_t from, int64_t to,
                         int64_t count) {
  require(std::max(from, to) + count <= rank);
  Ints order = llvm::to_vector(llvm::seq(rank));
  order.erase(order.begin() + from, order.begin() + from + count);
  auto moved = llvm::seq(from, from + count);
  order.insert(order.begin() + to, moved.begin(), moved.end());
  return transpose(x, order);
}

} // namespace amp::torch
