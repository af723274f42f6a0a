#include "Rule.h"

#include "amp/Dialect/Geometry.h"
#include "amp/Dialect/Names.h"

using namespace mlir;
using namespace amp;

ShapeRule::ShapeRule(Operation *op, ShapeAnalysis &analysis)
    : op(op), symbols(analysis.symbols), results(op->getNumResults()),
      error{op}, analysis(analysis) {
  if (keepsHistory() ||
      llvm::any_of(analysis.options.amendments,
                   [&](const Amendment &each) { return each.op == op; }))
    for (OpOperand &use : op->getOpOperands())
      adopt(use);
}

/// Whether an operand's elements set the sizes of the op's result.
static bool givesSizes(OpOperand &use) {
  Operation *op = use.getOwner();
  unsigned number = use.getOperandNumber();
  if (isa<SliceOp>(op))
    return number != 0 && number != 3;
  if (isa<ResizeOp>(op))
    return number >= 2;
  if (isa<ForeignOp>(op))
    return number && llvm::is_contained({"Resize", "Upsample"}, getOpType(op));
  return isa<ConstantOfShapeOp>(op) ||
         (number == 1 && isa<ReshapeOp, ExpandOp, TileOp, SplitOp, PadOp>(op));
}

std::optional<double> ShapeRule::findAmendment(SizeStep::Kind kind,
                                               unsigned operand,
                                               unsigned index) const {
  for (const Amendment &each : analysis.options.amendments)
    if (each.op == op && each.kind == kind && each.operand == operand &&
        each.index == index)
      return each.value;
  return std::nullopt;
}

/// Constants are shared, so a fix changes one where an op reads it.
void ShapeRule::adopt(OpOperand &use) {
  using Kind = SizeStep::Kind;
  unsigned operand = use.getOperandNumber();
  ShapeFacts facts = analysis.get(use.get());
  bool changed = false;
  if (facts.contents && givesSizes(use)) {
    changed = true;
    for (auto [index, element] : llvm::enumerate(*facts.contents)) {
      if (auto value = findAmendment(Kind::Given, operand, index))
        element = getElementType(use.get()).isInteger()
                      ? Element{static_cast<int64_t>(*value)}
                      : Element{{}, static_cast<float>(*value)};
      element.integer = record(element.integer,
                               {.kind = Kind::Given,
                                .operand = operand,
                                .index = static_cast<unsigned>(index),
                                .value = element},
                               element.integer);
    }
  } else if (facts.shape && op->getNumOperands() > 1 && !op->getNumRegions()) {
    for (auto [index, size] : llvm::enumerate(*facts.shape)) {
      if (auto value = findAmendment(Kind::Weight, operand, index)) {
        size = static_cast<int64_t>(*value);
        facts.contents.reset();
        changed = true;
      }
      if (analysis.history[size.step].kind != Kind::Stored)
        continue;
      size = record(size,
                    {Kind::Weight, op, operand, static_cast<unsigned>(index)},
                    size);
      changed = true;
    }
  }
  if (changed)
    adopted.emplace_back(use.get(), std::move(facts));
}

int64_t ShapeRule::getStride(unsigned axis, int64_t stated) const {
  for (SizeStep::Kind kind : {SizeStep::Kind::Window, SizeStep::Kind::Spread})
    if (std::optional<double> value = findAmendment(kind, 0, axis))
      return static_cast<int64_t>(*value);
  return stated;
}

const ShapeFacts &ShapeRule::get(Value value) const {
  for (const auto &[operand, facts] : adopted)
    if (operand == value)
      return facts;
  return analysis.get(value);
}

const Shape *ShapeRule::shape(Value value) const {
  if (!value)
    return nullptr;
  const std::optional<Shape> &known = get(value).shape;
  return known ? &*known : nullptr;
}

Shape ShapeRule::shapeOr(Value value, size_t rank) {
  if (const Shape *known = shape(value))
    return *known;
  ArrayRef<Dim> tail = ArrayRef<Dim>(get(value).tail).take_back(rank);
  Shape padded(rank - tail.size());
  llvm::append_range(padded, tail);
  return padded;
}

std::optional<Shape> ShapeRule::dims(Value value) const {
  if (!shape(value))
    return std::nullopt;
  if (const auto &contents = get(value).contents)
    return llvm::map_to_vector<4>(*contents, [](auto &e) { return e.integer; });
  std::optional<int64_t> count = product(*shape(value)).getConstant();
  if (!count || *count > kMaxRank)
    return std::nullopt;
  return Shape(*count);
}

std::optional<Index> ShapeRule::ints(Value value) const {
  return ShapeFacts{dims(value)}.getStaticShape();
}

std::optional<int64_t> ShapeRule::axis(int64_t axis, size_t rank) {
  auto normal = normalizeAxis(axis, static_cast<int64_t>(rank));
  if (!normal)
    fail("has axis {0}, but the rank is {1}", axis, rank);
  return normal;
}

std::optional<Index> ShapeRule::axes(ArrayRef<int64_t> axes, size_t rank) {
  Index normal;
  for (int64_t given : axes) {
    std::optional<int64_t> next = axis(given, rank);
    if (next && llvm::is_contained(normal, *next))
      fail("names axis {0} twice", *next);
    if (!next || hasFailed())
      return std::nullopt;
    normal.push_back(*next);
  }
  return normal;
}

std::optional<Index> ShapeRule::axesOr(Value given, size_t count, size_t rank) {
  std::optional<Index> listed =
      given ? ints(given) : llvm::to_vector(llvm::seq(int64_t(count)));
  return listed ? axes(*listed, rank) : std::nullopt;
}

/// Nothing if it depends on the symbols.
static std::optional<bool> decide(SizeCondition::Kind kind, const Dim &a,
                                  const Dim &b) {
  bool areConstant = a.getConstant() && b.getConstant();
  auto choose = [](bool holds, bool fails) {
    return holds || fails ? std::optional(holds) : std::nullopt;
  };
  switch (kind) {
  case SizeCondition::Kind::Equal:
    return choose(a.equals(b), a.differs(b));
  case SizeCondition::Kind::Broadcasts:
    return choose(a.is(1) || b.is(1) || a.equals(b), areConstant);
  case SizeCondition::Kind::AtLeast:
    return choose((a - b).isNonNegative(), (b - a - 1).isNonNegative());
  case SizeCondition::Kind::MultipleOf:
    return choose(a.is(0) || a.divideExactly(b).isKnown(), areConstant);
  }
  llvm_unreachable("every relation is decided");
}

bool ShapeRule::require(SizeCondition::Kind kind, const Dim &a, const Dim &b) {
  std::optional<bool> holds = decide(kind, a, b);
  if (!holds && analysis.options.keepsConditions)
    analysis.conditions.push_back(
        {kind, a, b, op, analysis.guard, analysis.isOptional});
  if (holds == false)
    blame(a, b);
  return holds != false;
}

void ShapeRule::blame(const Dim &a, const Dim &b) {
  if (!hasFailed())
    error.clashes.emplace_back(a, b);
}

Dim ShapeRule::record(Dim size, SizeStep step, ArrayRef<Dim> from) {
  step.op = op;
  for (const Dim &source : from)
    if (source.step)
      step.from.push_back(source.step);
  return analysis.record(std::move(size), std::move(step));
}

std::string ShapeRule::join(ArrayRef<Dim> sizes, StringRef sign) const {
  auto parts = llvm::map_to_vector(
      sizes, [&](const Dim &size) { return symbols.formatOperand(size); });
  return parts.empty() ? "1" : llvm::join(parts, (" " + sign + " ").str());
}

Dim ShapeRule::multiply(ArrayRef<Dim> factors) {
  if (factors.size() == 1)
    return factors.front();
  Dim total = product(factors);
  return keepsHistory() ? record(total, {.how = join(factors, "*")}, factors)
                        : total;
}

bool ShapeRule::isOwnWeight(const Dim &size) const {
  const SizeStep &step = analysis.history[size.step];
  return step.kind == SizeStep::Kind::Weight && step.op == op;
}

Shape ShapeRule::broadcast(ArrayRef<Dim> a, ArrayRef<Dim> b) {
  Shape result(a.size() >= b.size() ? a : b);
  std::optional<std::pair<Dim, Dim>> clash;
  for (size_t back = 1; back <= std::min(a.size(), b.size()); ++back) {
    const Dim &x = a[a.size() - back], &y = b[b.size() - back];
    Dim &size = result[result.size() - back];
    if (x.equals(y)) {
      size = isOwnWeight(x) ? y : x; // A bias only follows the data.
    } else if (x.is(1) || y.is(1)) {
      size = x.is(1) ? y : x;
    } else if (!require(SizeCondition::Kind::Broadcasts, x, y)) {
      clash = clash.value_or(std::pair(x, y));
      size = {};
    } else if (x.getConstant() || y.getConstant()) {
      size = x.getConstant() ? x : y;
    } else {
      size = derive(symbols.broadcast(x, y), {x, y}, "{0} with {1}", x, y);
    }
  }
  if (clash)
    fail("cannot broadcast {0} with {1}: {2} differs from {3}", Shape(a),
         Shape(b), clash->first, clash->second);
  return result;
}

void ShapeRule::fill(function_ref<Element(Index)> elementAt, unsigned result) {
  ShapeFacts &facts = results[result];
  std::optional<Index> sizes = facts.getStaticShape();
  if (!sizes || !facts.shape || hasFailed())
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
  const ShapeFacts &facts = get(value);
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
