#include "Kernels/Elements.h"

#include "amp/Dialect/Constants.h"

using namespace mlir;

namespace amp::codegen {

Scalar Elements::get(Value tensor, const Index &index) {
  Type element = getElementType(tensor);
  // Only a gather or a pad can ask, and it has nothing to read.
  if (isEmpty(tensor))
    return makeNumber(builder, element, 0);
  return builder.remember(tensor, index, [&] {
    if (ElementsAttr uniform = findUniform(tensor))
      return element.isFloat()
                 ? makeNumber(builder, element, getReals(uniform).front())
                 : makeInteger(builder, element, getInts(uniform).front());
    if (std::optional<rt::View> view = storage.find(tensor))
      return builder.load(*view, index, element);

    Scalar result = convert(compute(tensor, index), element);
    if (exact && isLow(element) &&
        getKind(tensor.getDefiningOp()) != OpKind::View)
      return decode(builder, encode(result, element), element);
    return result;
  });
}

Scalar Elements::compute(Value result, const Index &index) {
  Operation *op = result.getDefiningOp();
  if (auto range = dyn_cast<RangeOp>(op)) {
    Scalar count = convert(builder.emit(index[0]), getElementType(result));
    return getOnly(range.getStart()) + count * getOnly(range.getDelta());
  }
  if (auto resize = dyn_cast<ResizeOp>(op))
    return emitResize(*this, resize, index);
  switch (getKind(op)) {
  case OpKind::View:
    return get(op->getOperand(0), mapViewIndex(builder, result, index));
  case OpKind::Movement:
    return emitMovement(*this, op, index);
  case OpKind::Window:
    return emitWindow(*this, op, index);
  case OpKind::Row:
    return emitRowResult(*this, op, statistics.lookup(op), index);
  default:
    return emitPointwise(*this, op, index);
  }
}

void Elements::enterRow(Operation *op, RowFolder foldRow) {
  Scalars found = emitStatistics(*this, op, foldRow);
  statistics[op] = std::move(found);
}

} // namespace amp::codegen
