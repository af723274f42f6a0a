// Walks a function, applies each op's shape rule, and follows control flow.

#include "ShapeRule.h"
#include "amp/Dialect/Constants.h"
#include "amp/Dialect/Geometry.h"
#include "amp/Dialect/Names.h"
#include "llvm/ADT/MapVector.h"

using namespace mlir;
using namespace amp;

/// Keeps byte counts and offsets well within 64 bits.
static constexpr int64_t kMaxElements = int64_t{1} << 48;

std::optional<SmallVector<int64_t>> ShapeFacts::getStaticShape() const {
  if (!shape)
    return std::nullopt;
  SmallVector<int64_t> sizes;
  for (const Dim &dim : *shape) {
    std::optional<int64_t> size = dim.getConstant();
    if (!size)
      return std::nullopt;
    sizes.push_back(*size);
  }
  return sizes;
}

ShapeAnalysis::ShapeAnalysis(func::FuncOp function) {
  if (function.isExternal())
    return;
  for (BlockArgument argument : function.getArguments()) {
    ShapeFacts known = fromType(argument.getType());
    auto names = function.getArgAttrOfType<ArrayAttr>(argument.getArgNumber(),
                                                      kDimNamesAttr);
    if (names && known.shape)
      for (auto [dim, entry] : llvm::zip(*known.shape, names))
        if (auto name = dyn_cast<StringAttr>(entry); name && !dim.isKnown())
          dim = symbols.get(name.getValue());
    set(argument, std::move(known));
  }
  visit(function.front());
}

const ShapeFacts &ShapeAnalysis::get(Value value) const {
  static const ShapeFacts kUnknown;
  auto found = facts.find(value);
  return found == facts.end() ? kUnknown : found->second;
}

ShapeFacts ShapeAnalysis::fromType(Type type) const {
  auto tensor = dyn_cast_if_present<RankedTensorType>(type);
  if (!tensor)
    return {};
  return {llvm::map_to_vector<4>(tensor.getShape(), [](int64_t size) {
    return size < 0 ? Dim() : Dim(size);
  })};
}

/// Gives each unknown size a symbol, so that it at least equals itself.
void ShapeAnalysis::set(Value value, ShapeFacts known) {
  if (known.shape)
    for (Dim &dim : *known.shape) {
      if (!dim.isKnown())
        dim = symbols.get();
      // A weight's size is set by the op that brings it into the data.
      if (!dim.origin ||
          isa_and_present<ConstantOp, ConstantOfShapeOp>(*dim.origin))
        dim.origin = value.getDefiningOp();
    }
  facts[value] = std::move(known);
}

Type ShapeAnalysis::getRefinedType(Value value) const {
  const std::optional<Shape> &shape = get(value).shape;
  if (!shape || !isa<TensorType>(value.getType()))
    return value.getType();
  auto sizes = llvm::map_to_vector(*shape, [](const Dim &dim) {
    return dim.getConstant().value_or(ShapedType::kDynamic);
  });
  return RankedTensorType::get(sizes, getElementType(value));
}

DenseElementsAttr ShapeAnalysis::getElements(Value value) const {
  const auto &contents = get(value).contents;
  Type type = getElementType(value);
  if (!contents || !isPlainElement(type))
    return {};
  SmallVector<Attribute> elements;
  for (const Element &element : *contents) {
    std::optional<int64_t> integer = element.integer.getConstant();
    if (integer && type.isInteger())
      elements.push_back(IntegerAttr::get(type, *integer));
    else if (element.real && toFloatSet(type))
      elements.push_back(FloatAttr::get(type, *element.real));
    else
      return {};
  }
  return DenseElementsAttr::get(cast<ShapedType>(getRefinedType(value)),
                                elements);
}

static void checkResultSizes(ShapeRule &rule) {
  for (const ShapeFacts &result : rule.results) {
    if (!result.shape)
      continue;
    double volume = 1;
    for (const Dim &dim : *result.shape) {
      int64_t size = dim.getConstant().value_or(1);
      volume *= static_cast<double>(std::max<int64_t>(size, 1));
      if (size < 0)
        rule.fail("would give a negative size: {0}", *result.shape);
    }
    if (volume > kMaxElements)
      rule.fail("would give {0}, over 2^48 elements", *result.shape);
  }
}

void ShapeAnalysis::visit(Block &block) {
  for (Operation &op : block) {
    if (isa<IfOp>(op)) {
      visitIf(&op);
    } else if (isa<LoopOp>(op)) {
      visitLoop(&op);
    } else if (isa<ScanOp>(op)) {
      visitScan(&op);
    } else if (isa<ForeignOp>(op) ||
               !isa_and_present<AmpDialect>(op.getDialect())) {
      visitForeign(&op);
    } else {
      ShapeRule rule{&op, *this, symbols};
      rule.results.resize(op.getNumResults());
      inferComputeShape(rule);
      inferDataShape(rule);
      checkResultSizes(rule);
      inferArithmetic(rule);
      for (auto [result, known] : llvm::zip(op.getResults(), rule.results))
        set(result, rule.error.empty() ? std::move(known) : ShapeFacts());
      if (!rule.error.empty())
        errors.push_back({&op, rule.error});
    }
  }
}

/// Asks the op's format, and falls back on the types as they are written.
void ShapeAnalysis::visitForeign(Operation *op) {
  SmallVector<Type> inferred;
  if (auto foreign = dyn_cast<ForeignOp>(op))
    if (ForeignShapeRule rule = cast<AmpDialect>(op->getDialect())
                                    ->getForeignShapeRule(foreign.getFormat()))
      inferred =
          rule(op, llvm::map_to_vector(op->getOperands(), [&](Value v) {
                 return ForeignOperand{getRefinedType(v), getElements(v)};
               }));
  inferred.resize(op->getNumResults());
  for (auto [result, type] : llvm::zip(op->getResults(), inferred))
    set(result,
        fromType(isa_and_present<RankedTensorType>(type) ? type
                                                         : result.getType()));
}

/// What holds for both. Sets `changed` if that is less than `a` says.
static ShapeFacts join(const ShapeFacts &a, const ShapeFacts &b,
                       bool &changed) {
  if (!a.shape)
    return {};
  if (!b.shape || a.shape->size() != b.shape->size()) {
    changed = true;
    return {};
  }
  Shape common = *a.shape;
  for (auto [dim, other] : llvm::zip(common, *b.shape))
    if (dim.isKnown() && !dim.equals(other)) {
      changed = true;
      dim = {};
    }
  return {common};
}

/// Whether a value depends on nothing but sizes, constants and loop counters.
static bool isStructural(Value value) {
  llvm::SetVector<Value> sources;
  sources.insert(value);
  for (size_t i = 0; i < sources.size(); ++i) {
    Operation *op = sources[i].getDefiningOp();
    if (auto argument = dyn_cast<BlockArgument>(sources[i])) {
      if (argument.getArgNumber() ||
          !isa<LoopOp>(argument.getOwner()->getParentOp()))
        return false;
    } else if (!isa<ShapeOp, SizeOp>(op)) {
      sources.insert_range(op->getOperands());
    }
  }
  return true;
}

void ShapeAnalysis::visitIf(Operation *op) {
  auto condition = get(op->getOperand(0)).contents;
  Dim truth =
      condition && condition->size() == 1 ? (*condition)[0].integer : Dim();
  size_t errorCount = errors.size();
  SmallVector<Operation *> yields;
  for (Region &region : op->getRegions()) {
    if (truth.is(region.getRegionNumber())) // Region 0 is not taken on false.
      continue;
    visit(region.front());
    yields.push_back(region.front().getTerminator());
  }
  // A test on sizes exists to steer around the branch that would fail.
  if (errors.size() > errorCount && yields.size() == 2 &&
      isStructural(op->getOperand(0)))
    errors.resize(errorCount);
  for (OpResult result : op->getResults()) {
    ShapeFacts known =
        get(yields.front()->getOperand(result.getResultNumber()));
    bool changed = false;
    if (yields.size() == 2)
      known = join(known, get(yields[1]->getOperand(result.getResultNumber())),
                   changed);
    set(result, std::move(known));
  }
}

/// Visits a body until the shapes of its state hold for every iteration.
void ShapeAnalysis::iterate(Block &body, ValueRange initial,
                            ValueRange arguments, ValueRange next,
                            ValueRange results) {
  auto state = llvm::map_to_vector<0>(
      initial, [&](Value value) { return ShapeFacts{get(value).shape}; });
  // The first pass is the first iteration, so its errors are the real ones.
  std::optional<size_t> errorCount;
  for (bool changed = true; std::exchange(changed, false);) {
    for (auto [argument, known] : llvm::zip(arguments, state))
      set(argument, known);
    visit(body);
    errorCount = errorCount.value_or(errors.size());
    errors.resize(*errorCount);
    for (auto [known, value] : llvm::zip(state, next))
      known = join(known, get(value), changed);
  }
  for (auto [result, known] : llvm::zip(results, state))
    set(result, known);
}

static ShapeFacts stack(const ShapeFacts &row, const Dim &count, int64_t axis) {
  if (!row.shape)
    return {};
  Shape shape = *row.shape;
  std::optional<int64_t> at = normalizeAxis(axis, int64_t(shape.size()) + 1);
  if (!at)
    return {};
  shape.insert(shape.begin() + *at, count);
  return {shape};
}

void ShapeAnalysis::visitLoop(Operation *op) {
  auto loop = cast<LoopOp>(op);
  Block &body = loop.getRegion().front();
  for (Value argument : body.getArguments().take_front(2))
    set(argument, fromType(argument.getType()));
  ValueRange next = body.getTerminator()->getOperands().drop_front();
  iterate(body, loop.getState(), body.getArguments().drop_front(2), next,
          loop.getResults());
  Dim trips = symbols.get();
  for (size_t i = loop.getState().size(); i < next.size(); ++i)
    set(loop.getResult(i), stack(get(next[i]), trips, 0));
}

void ShapeAnalysis::visitScan(Operation *op) {
  auto scan = cast<ScanOp>(op);
  Block &body = scan.getRegion().front();
  size_t states = scan.getNumOperands() - scan.getNumScanInputs();
  auto axisOf = [&](std::optional<ArrayRef<int64_t>> axes, size_t i) {
    return axes && i - states < axes->size() ? (*axes)[i - states] : 0;
  };
  Dim length;
  for (size_t i = states; i < scan.getNumOperands(); ++i) {
    std::optional<Shape> slice = get(scan.getOperand(i)).shape;
    auto axis = normalizeAxis(axisOf(scan.getScanInputAxes(), i),
                              slice ? int64_t(slice->size()) : 0);
    if (slice && axis) {
      length = (*slice)[*axis];
      slice->erase(slice->begin() + *axis);
    }
    set(body.getArgument(i), {axis ? slice : std::nullopt});
  }
  ValueRange next = body.getTerminator()->getOperands();
  iterate(body, scan.getOperands().take_front(states), body.getArguments(),
          next, scan.getResults());
  for (size_t i = states; i < next.size(); ++i)
    set(scan.getResult(i),
        stack(get(next[i]), length, axisOf(scan.getScanOutputAxes(), i)));
}

/// Names the earlier ops that set sizes which `producer` only passed on.
static std::string describeOrigins(const Shape &shape, Operation *producer) {
  llvm::MapVector<Operation *, SmallVector<std::string>> axes;
  for (auto [axis, dim] : llvm::enumerate(shape))
    if (Operation *origin = dim.origin.value_or(nullptr);
        origin && origin != producer)
      axes[origin].push_back(std::to_string(axis));
  std::string text;
  for (const auto &[origin, numbers] : axes)
    text += "; " + describe(origin) +
            (numbers.size() > 1 ? " set axes " : " set axis ") +
            llvm::join(numbers, ", ");
  return text;
}

LogicalResult ShapeAnalysis::emitErrors() const {
  for (const auto &[op, message] : errors) {
    InFlightDiagnostic error = emitError(op->getLoc())
                               << describe(op) << " " << message;
    for (auto [index, operand] : llvm::enumerate(op->getOperands()))
      if (const std::optional<Shape> &shape = get(operand).shape)
        error.attachNote(operand.getLoc())
            << "input " << index << " is " << symbols.format(*shape)
            << ", from " << describeSource(operand)
            << describeOrigins(*shape, operand.getDefiningOp());
  }
  return success(errors.empty());
}
