#include "Kernels/Storage.h"

#include "Graph/OpKinds.h"
#include "Kernels/Index.h"
#include "amp/Dialect/Constants.h"

#include <cstring>

using namespace mlir;

namespace amp::codegen {
namespace {

std::shared_ptr<const std::byte> share(const std::shared_ptr<const void> &owner,
                                       const void *bytes) {
  return {owner, static_cast<const std::byte *>(bytes)};
}

/// Copies the elements along `axes`, outermost first, and advances `to`.
void copyStrided(const rt::View &view, ArrayRef<int64_t> axes, int64_t width,
                 const std::byte *from, std::byte *&to) {
  int64_t size = view.dims[axes.front()];
  int64_t step = view.strides[axes.front()] * width;
  for (int64_t i = 0; i < size; ++i, from += step) {
    if (axes.size() > 1) {
      copyStrided(view, axes.drop_front(), width, from, to);
    } else {
      std::memcpy(to, from, width);
      to += width;
    }
  }
}

} // namespace

rt::View Storage::addBuffer(rt::DType type, Shape shape, Layout layout,
                            std::shared_ptr<const std::byte> constant) {
  auto id = static_cast<rt::BufferId>(buffers.size());
  buffers.push_back(
      {getCount(shape) * rt::byteWidth(type), 0, std::move(constant)});
  return {id, type, 0, shape, getPackedStrides(layout, shape)};
}

std::optional<rt::View> Storage::find(Value value) {
  if (auto known = views.find(value); known != views.end())
    return known->second;
  ElementsAttr elements = getConstant(value);
  if (!elements)
    return std::nullopt;
  if (isEmpty(value))
    return views[value] = allocate(getElementType(value), getShape(value),
                                   Layout::RowMajor);
  ConstantBytes data = getBytes(elements);
  return views[value] =
             addBuffer(toDType(getElementType(value)), getShape(value),
                       Layout::RowMajor, share(data.owner, data.bytes.data()));
}

std::optional<rt::View> Storage::findAlias(Value value) {
  IndexAlgebra algebra;
  Index variables;
  for (int64_t size : getShape(value))
    variables.push_back(algebra.variable(size));

  Value source = value;
  Index index = variables;
  std::optional<rt::View> view;
  while (!(view = find(source))) {
    Operation *op = source.getDefiningOp();
    if (getKind(op) != OpKind::View)
      return std::nullopt;
    index = mapViewIndex(algebra, source, index);
    source = op->getOperand(0);
  }

  Expr offset = algebra.linearize(index, view->strides);
  view->offset += offset.constant;
  view->dims = getShape(value);
  view->strides.clear();
  for (const Expr &variable : variables) {
    int64_t stride = 0;
    if (!variable.isConstant())
      stride = offset.terms[variable.terms.begin()->first];
    if (stride < 0)
      return std::nullopt;
    view->strides.push_back(stride);
  }
  for (auto [atom, coefficient] : offset.terms)
    if (algebra.getAtom(atom).kind != Atom::Kind::Variable)
      return std::nullopt;
  return view;
}

rt::View Storage::addTable(rt::DType type, ArrayRef<char> bytes) {
  auto copy = std::make_shared<std::vector<char>>(bytes.vec());
  return addBuffer(type, std::ssize(bytes) / rt::byteWidth(type),
                   Layout::RowMajor, share(copy, copy->data()));
}

rt::View Storage::repackConstant(const rt::View &view, Layout layout) {
  int64_t width = rt::byteWidth(view.type);
  auto copy =
      std::make_shared<std::vector<std::byte>>(getCount(view.dims) * width);
  const std::byte *from =
      buffers[view.buffer].constant.get() + view.offset * width;
  std::byte *to = copy->data();
  if (view.dims.empty())
    std::memcpy(to, from, width);
  else
    copyStrided(view, getAxisOrder(layout, std::ssize(view.dims)), width, from,
                to);
  return addBuffer(view.type, view.dims, layout, share(copy, copy->data()));
}

} // namespace amp::codegen
