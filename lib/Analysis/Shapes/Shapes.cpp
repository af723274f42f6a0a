// Walks a function, and applies each op's shape rule.

#include "Roles.h"
#include "Rule.h"
#include "amp/Dialect/Constants.h"
#include "amp/Dialect/Likeness.h"
#include "amp/Dialect/Names.h"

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

ShapeFacts amp::getFactsOf(Type type) {
  auto tensor = dyn_cast_if_present<RankedTensorType>(type);
  if (!tensor)
    return {};
  return {llvm::map_to_vector<4>(tensor.getShape(), [](int64_t size) {
    return size < 0 ? Dim() : Dim(size);
  })};
}

Type amp::refineType(Type type, const ShapeFacts &facts) {
  if (!facts.shape || !isa<TensorType>(type))
    return type;
  auto sizes = llvm::map_to_vector(*facts.shape, [](const Dim &dim) {
    return dim.getConstant().value_or(ShapedType::kDynamic);
  });
  return RankedTensorType::get(sizes, getElementType(type));
}

DenseElementsAttr amp::toElements(Type type, const ShapeFacts &facts) {
  Type scalar = getElementType(type);
  if (!facts.contents || !isPlainElement(scalar))
    return {};
  SmallVector<Attribute> elements;
  for (const Element &element : *facts.contents) {
    std::optional<int64_t> integer = element.integer.getConstant();
    if (integer && scalar.isInteger())
      elements.push_back(IntegerAttr::get(scalar, *integer));
    else if (element.real && toFloatSet(scalar))
      elements.push_back(FloatAttr::get(scalar, *element.real));
    else
      return {};
  }
  return DenseElementsAttr::get(cast<ShapedType>(refineType(type, facts)),
                                elements);
}

ShapeAnalysis::ShapeAnalysis(func::FuncOp function)
    : ShapeAnalysis(function, {}) {}

ShapeAnalysis::ShapeAnalysis(func::FuncOp function, ShapeOptions options)
    : function(function), options(std::move(options)) {
  if (function.isExternal())
    return;
  facts.reserve(function.front().getOperations().size());
  for (BlockArgument argument : function.getArguments())
    setInput(argument);
  visit(function.front());
}

void ShapeAnalysis::setInput(BlockArgument argument) {
  unsigned number = argument.getArgNumber();
  Type given = number < options.inputs.size() ? options.inputs[number] : Type();
  ShapeFacts known = getFactsOf(given ? given : argument.getType());
  auto names = function.getArgAttrOfType<ArrayAttr>(number, kDimNamesAttr);
  for (unsigned axis = 0; known.shape && axis < known.shape->size(); ++axis) {
    Dim &size = (*known.shape)[axis];
    if (!size.isKnown()) {
      auto name = names && axis < names.size() && !options.ignoresNames
                      ? dyn_cast<StringAttr>(names[axis])
                      : nullptr;
      bool isNamed = name && !name.empty();
      std::string input = getInputName(function, number);
      size = symbols.get(isNamed ? name.str()
                                 : input + "." + std::to_string(axis));
      unsigned symbol = symbols.getFreeSymbols(size).front();
      // The inputs' symbols are the first.
      if (symbol == inputSizes.size())
        inputSizes.push_back(
            {symbol,
             isNamed ? name.str()
                     : llvm::formatv("axis {0} of '{1}'", axis, input).str()});
      inputSizes[symbol].axes.emplace_back(number, axis);
    }
    bool isWeight = getRole(argument) == "parameter" && size.getConstant();
    size =
        record(size, {isWeight ? SizeStep::Kind::Stored : SizeStep::Kind::Input,
                      nullptr, number, axis});
  }
  set(argument, std::move(known));
}

const ShapeFacts &ShapeAnalysis::get(Value value) const {
  static const ShapeFacts kUnknown;
  auto found = facts.find(value.getAsOpaquePointer());
  return found == facts.end() ? kUnknown : *found->second;
}

Type ShapeAnalysis::getRefinedType(Value value) const {
  return refineType(value.getType(), get(value));
}

DenseElementsAttr ShapeAnalysis::getElements(Value value) const {
  return toElements(value.getType(), get(value));
}

Dim ShapeAnalysis::record(Dim size, SizeStep step) {
  if (options.keepsHistory) {
    size.step = history.size();
    step.value.integer = size;
    history.push_back(std::move(step));
  }
  return size;
}

static bool isWeight(Operation *op) {
  return isa_and_present<ConstantOp>(op) ||
         (isa_and_present<ConstantOfShapeOp>(op) &&
          op->getOperand(0).getDefiningOp<ConstantOp>());
}

/// Whether both say nothing but one shape, with the same history.
static bool areInterchangeable(const ShapeFacts &a, const ShapeFacts &b) {
  auto isBare = [](const ShapeFacts &each) {
    return each.shape && !each.contents && each.tail.empty() &&
           !each.limit.isKnown();
  };
  return isBare(a) && isBare(b) &&
         std::ranges::equal(*a.shape, *b.shape, [](const Dim &x, const Dim &y) {
           return x.origin == y.origin && x.step == y.step && x.equals(y);
         });
}

/// Gives each unknown size a symbol, so that it at least equals itself.
void ShapeAnalysis::set(Value value, ShapeFacts known) {
  Operation *op = value.getDefiningOp();
  if (known.shape)
    for (Dim &dim : *known.shape) {
      if (!dim.isKnown())
        dim = symbols.get();
      if (isWeight(op))
        dim = record(dim, {SizeStep::Kind::Stored, op});
      else if (!dim.step && op)
        dim = record(dim, {SizeStep::Kind::Derived, op});
      // A weight's size is set by the op that brings it into the data.
      if (!dim.origin ||
          isa_and_present<ConstantOp, ConstantOfShapeOp>(*dim.origin))
        dim.origin = op;
    }
  std::shared_ptr<const ShapeFacts> shared;
  if (op && op->getNumOperands())
    shared = facts.lookup(op->getOperand(0).getAsOpaquePointer());
  if (!shared || !areInterchangeable(*shared, known))
    shared = std::make_shared<ShapeFacts>(std::move(known));
  facts[value.getAsOpaquePointer()] = std::move(shared);
}

void ShapeAnalysis::adoptCastsAndConstants() {
  function.walk([&](Operation *op) {
    if (!isa<CastOp, ConstantOp>(op) ||
        facts.contains(op->getResult(0).getAsOpaquePointer()))
      return;
    if (isa<ConstantOp>(op))
      extend(op);
    else if (auto same = facts.lookup(op->getOperand(0).getAsOpaquePointer()))
      facts[op->getResult(0).getAsOpaquePointer()] = std::move(same);
  });
}

static void checkResultSizes(ShapeRule &rule) {
  for (const ShapeFacts &result : rule.results) {
    if (!result.shape)
      continue;
    double volume = 1;
    for (const Dim &dim : *result.shape) {
      int64_t size = dim.getConstant().value_or(1);
      volume *= static_cast<double>(std::max<int64_t>(size, 1));
      if (size >= 0)
        continue;
      rule.blame(dim, 0);
      rule.fail("would give a negative size: {0}", *result.shape);
      rule.survivesError = false;
    }
    if (std::ssize(*result.shape) > kMaxRank) {
      rule.fail("would give {0} axes, and the limit is {1}",
                result.shape->size(), kMaxRank);
      rule.survivesError = false;
    }
    if (volume > kMaxElements) {
      rule.fail("would give {0}, over 2^48 elements", *result.shape);
      rule.survivesError = false;
    }
  }
}

void ShapeAnalysis::finish(ShapeRule &rule) {
  Operation *op = rule.op;
  if (rule.hasFailed()) {
    if (!op->getNumRegions())
      for (Value operand : op->getOperands())
        rule.error.operands.push_back(rule.get(operand));
    for (ShapeFacts &result : rule.results)
      result = rule.survivesError ? ShapeFacts{result.shape, {}, result.tail}
                                  : ShapeFacts();
    errors.push_back(std::move(rule.error));
  }
  for (auto [result, known] : llvm::zip(op->getResults(), rule.results))
    set(result, std::move(known));
  if (!options.keepsConditions)
    return;
  auto isUnranked = [&](Value value) {
    return isa<TensorType>(value.getType()) && !get(value).shape;
  };
  scrutiny[op] = llvm::any_of(op->getOperands(), isUnranked) ||
                         llvm::any_of(op->getResults(), isUnranked)
                     ? Scrutiny::None
                     : rule.scrutiny;
}

void ShapeAnalysis::checkOutputs(Operation *terminator) {
  for (auto [index, value] : llvm::enumerate(terminator->getOperands())) {
    auto attribute =
        function.getResultAttrOfType<TypeAttr>(index, kDeclaredAttr);
    std::optional<Shape> declared =
        getFactsOf(attribute ? attribute.getValue() : Type()).shape;
    const std::optional<Shape> &given = get(value).shape;
    if (!declared || !given)
      continue;
    ShapeError error{terminator};
    bool ranksDiffer = declared->size() != given->size();
    for (auto [size, wanted] : llvm::zip(*given, *declared))
      if (!ranksDiffer && size.differs(wanted))
        error.clashes.emplace_back(size, wanted);
    if (!ranksDiffer && error.clashes.empty())
      continue;
    error.message = llvm::formatv(
        "is declared as {0}, but {1} gives {2}", symbols.format(*declared),
        describeSource(value), symbols.format(*given));
    error.output = index;
    errors.push_back(std::move(error));
  }
}

void ShapeAnalysis::extend(Operation *op) {
  ++visits;
  if (isa<IfOp>(op))
    return visitIf(op);
  if (isa<LoopOp>(op))
    return visitLoop(op);
  if (isa<ScanOp>(op))
    return visitScan(op);
  if (isa<func::ReturnOp>(op))
    return checkOutputs(op);
  ShapeRule rule(op, *this);
  // Another dialect's regions are taken at their types.
  if (getDescriber(op))
    for (Region &region : op->getRegions())
      for (Block &block : region) {
        for (BlockArgument argument : block.getArguments())
          set(argument, getFactsOf(argument.getType()));
        visit(block);
      }
  if (isa<ForeignOp>(op) || !isa_and_present<AmpDialect>(op->getDialect())) {
    inferForeignShape(rule);
  } else {
    inferComputeShape(rule);
    inferDataShape(rule);
    inferReshape(rule);
    inferSelection(rule);
    checkStrictly(rule);
  }
  checkResultSizes(rule);
  inferArithmetic(rule);
  finish(rule);
}

void ShapeAnalysis::visit(Block &block) {
  for (Operation &op : block) {
    extend(&op);
    if (&op == options.stopAt && &block == &function.front() &&
        !errors.empty() && errors.back().op == &op)
      return;
  }
}
