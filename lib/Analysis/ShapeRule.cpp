#include "ShapeRule.h"

#include "amp/Dialect/Geometry.h"

using namespace mlir;
using namespace amp;

/// A longer list of sizes describes no real tensor.
static constexpr int64_t kMaxRank = 64;

const Shape *ShapeRule::shape(Value value) const {
  if (!value)
    return nullptr;
  const std::optional<Shape> &known = analysis.get(value).shape;
  return known ? &*known : nullptr;
}

std::optional<Shape> ShapeRule::dims(Value value) const {
  if (!shape(value))
    return std::nullopt;
  if (const auto &contents = analysis.get(value).contents)
    return llvm::map_to_vector<4>(*contents, [](auto &e) { return e.integer; });
  std::optional<int64_t> count = product(*shape(value)).getConstant();
  if (!count || *count > kMaxRank)
    return std::nullopt;
  return Shape(*count);
}

std::optional<Index> ShapeRule::ints(Value value) const {
  return ShapeFacts{dims(value)}.getStaticShape();
}

std::optional<SmallVector<double>> ShapeRule::reals(Value value) const {
  const auto &contents = analysis.get(value).contents;
  if (!contents)
    return std::nullopt;
  SmallVector<double> values;
  for (const Element &element : *contents) {
    if (!element.real)
      return std::nullopt;
    values.push_back(*element.real);
  }
  return values;
}

std::optional<int64_t> ShapeRule::axis(int64_t axis, size_t rank) {
  auto normal = normalizeAxis(axis, static_cast<int64_t>(rank));
  if (!normal)
    fail("has axis {0}, but there are only {1} axes", axis, rank);
  return normal;
}

std::optional<Index> ShapeRule::axes(ArrayRef<int64_t> axes, size_t rank) {
  Index normal;
  for (int64_t given : axes) {
    std::optional<int64_t> next = axis(given, rank);
    if (next && llvm::is_contained(normal, *next))
      fail("names axis {0} twice", *next);
    if (!next || !error.empty())
      return std::nullopt;
    normal.push_back(*next);
  }
  return normal;
}

Shape ShapeRule::broadcast(ArrayRef<Dim> a, ArrayRef<Dim> b) {
  Shape result(a.size() >= b.size() ? a : b);
  for (size_t back = 1; back <= std::min(a.size(), b.size()); ++back) {
    const Dim &x = a[a.size() - back], &y = b[b.size() - back];
    Dim &size = result[result.size() - back];
    if (x.is(1) || y.is(1) || x.equals(y))
      size = x.is(1) ? y : x;
    else if (x.getConstant() && y.getConstant())
      fail("cannot broadcast {0} with {1}: {2} differs from {3}", Shape(a),
           Shape(b), x, y);
    else // A symbol may be 1, so two of them tell nothing.
      size = x.getConstant() ? x : y.getConstant() ? y : Dim();
  }
  return result;
}

void ShapeRule::fill(function_ref<Element(Index)> elementAt, unsigned result) {
  ShapeFacts &facts = results[result];
  std::optional<Index> sizes = facts.getStaticShape();
  if (!sizes || !facts.shape || !error.empty())
    return;
  int64_t count = product(*facts.shape).getConstant().value_or(-1);
  if (count < 0 || count > kMaxContents)
    return;
  auto &contents = facts.contents.emplace();
  Index index(sizes->size(), 0);
  for (int64_t i = 0; i < count; ++i) {
    contents.push_back(elementAt(index));
    for (size_t d : llvm::reverse(llvm::seq(index.size()))) {
      index[d] = (index[d] + 1) % (*sizes)[d];
      if (index[d])
        break;
    }
  }
}

void ShapeRule::fillFrom(Value source, function_ref<void(Index &)> map,
                         unsigned result) {
  if (hasContents(source))
    fill(
        [&](Index index) {
          map(index);
          return at(source, index);
        },
        result);
}

Element ShapeRule::at(Value value, ArrayRef<int64_t> index) const {
  const ShapeFacts &facts = analysis.get(value);
  if (!facts.contents || !facts.shape || index.size() < facts.shape->size())
    return {};
  int64_t flat = 0;
  for (auto [dim, position] :
       llvm::zip(*facts.shape, index.take_back(facts.shape->size()))) {
    int64_t size = dim.getConstant().value_or(0);
    if (size != 1 && (position < 0 || position >= size))
      return {};
    flat = flat * size + (size == 1 ? 0 : position);
  }
  return (*facts.contents)[flat];
}
