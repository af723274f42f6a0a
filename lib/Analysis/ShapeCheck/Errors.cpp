#include "Errors.h"

#include "Fixes.h"
#include "Requirements.h"
#include "Story.h"
#include "amp/Analysis/ShapeErrorMark.h"
#include "amp/Dialect/Names.h"

using namespace mlir;
using namespace amp;
using namespace amp::shape_check;

/// Errors past these get no notes: each walks the history.
static constexpr size_t kMostExplained = 100, kMostQuoted = 3;

namespace {
/// What other input shapes would do for a model that the given ones fail.
struct Alternatives {
  std::vector<std::string> requirements, shapes;
  /// The model looks sound, and the given shapes only a little off.
  bool areClose = false;
  /// Set if the batch is all that is wrong.
  struct Batch {
    int64_t working, given;
    std::string input;
  };
  std::optional<Batch> batch;
};
} // namespace

static Location locate(const ShapeError &error) {
  return error.output ? error.op->getOperand(*error.output).getLoc()
                      : error.op->getLoc();
}

std::string shape_check::formatInputs(func::FuncOp function,
                                      ArrayRef<Type> types,
                                      ArrayRef<Type> others) {
  SmallVector<std::string> parts;
  for (auto [index, type, other] : llvm::enumerate(types, others))
    if (auto ranked = dyn_cast<RankedTensorType>(type);
        type != other && ranked && ranked.hasStaticShape())
      parts.push_back(llvm::formatv("{0}={1:$[x]}",
                                    getInputName(function, index),
                                    llvm::make_range(ranked.getShape().begin(),
                                                     ranked.getShape().end())));
  return llvm::join(parts, " ");
}

/// The arguments' types before any shape was given for them.
static SmallVector<Type> getDeclaredTypes(func::FuncOp function,
                                          ArrayRef<Type> given) {
  SmallVector<Type> types(function.getArgumentTypes());
  for (auto [index, type] : llvm::enumerate(types)) {
    if (auto declared =
            function.getArgAttrOfType<TypeAttr>(index, kDeclaredAttr);
        declared && isa<TensorType>(declared.getValue()))
      type = declared.getValue();
    auto ranked = dyn_cast<RankedTensorType>(given[index]);
    auto stated = dyn_cast<RankedTensorType>(type);
    if (ranked && (!stated || stated.getRank() != ranked.getRank()))
      type = ranked.clone(
          SmallVector<int64_t>(ranked.getRank(), ShapedType::kDynamic));
  }
  return types;
}

/// The value that `given` has for each size, or 0. Nothing if it has two.
static std::optional<Point> findPoint(const ShapeAnalysis &general,
                                      ArrayRef<Type> given) {
  Point point(general.getInputSizes().size());
  for (auto [size, value] : llvm::zip(general.getInputSizes(), point))
    for (auto [argument, axis] : size.axes) {
      auto type = dyn_cast<RankedTensorType>(given[argument]);
      if (!type || type.isDynamicDim(axis))
        continue;
      if (value && value != type.getDimSize(axis))
        return std::nullopt;
      value = type.getDimSize(axis);
    }
  return point;
}

static bool works(func::FuncOp function, ArrayRef<Type> inputs) {
  ShapeAnalysis shapes(function, {llvm::to_vector_of<Type>(inputs)});
  return llvm::all_of(shapes.getErrors(), [](const ShapeError &error) {
    return error.output || error.isAvoidable;
  });
}

static Alternatives findAlternatives(const ShapeAnalysis &general,
                                     const Point &start) {
  func::FuncOp function = general.getFunction();
  Solver solver(general);
  SmallVector<const Clause *> clauses = solver.getClauses();
  llvm::erase_if(clauses, [&](const Clause *clause) {
    return llvm::any_of(clause->sizes, [&](unsigned s) { return !start[s]; });
  });
  Alternatives found;
  llvm::SetVector<unsigned> moved;
  SmallVector<Type> given = getTypesAt(general, start);
  using enum Solver::Direction;
  for (Solver::Direction direction : {Down, Up, Any}) {
    // One size may have to grow, and another to shrink.
    if (direction == Any && !found.shapes.empty())
      break;
    std::optional<Point> point = solver.satisfy(clauses, start, direction);
    if (!point || *point == start ||
        !works(function, getTypesAt(general, *point)))
      continue;
    std::string shape =
        formatInputs(function, getTypesAt(general, *point), given);
    if (shape.empty() || llvm::is_contained(found.shapes, shape))
      continue;
    found.shapes.push_back(shape);
    bool isClose = true;
    for (auto [size, was, is] : llvm::enumerate(start, *point)) {
      if (was == is)
        continue;
      moved.insert(size);
      isClose &= std::abs(is - was) * 2 < was;
      auto [argument, axis] = general.getInputSizes()[size].axes.front();
      if (axis == 0 && cast<ShapedType>(given[argument]).getRank() > 1)
        found.batch = {is, was, getInputName(function, argument)};
    }
    found.areClose |= isClose;
  }
  if (moved.size() != 1 || found.shapes.size() != 1)
    found.batch.reset();
  if (!moved.empty())
    for (const Requirement &requirement : findRequirements(solver))
      if (llvm::any_of(requirement.sizes,
                       [&](unsigned size) { return moved.contains(size); }) &&
          found.requirements.size() < kMostQuoted)
        found.requirements.push_back(requirement.text);
  return found;
}

namespace {
class Reporter {
public:
  Reporter(func::FuncOp function, const Reporting &reporting);
  LogicalResult run();

private:
  bool isOnlyForTheseInputs(const ShapeError &error) const;
  void advise(const ShapeError &error, InFlightDiagnostic &diagnostic);

  func::FuncOp function;
  const Reporting &reporting;
  ShapeAnalysis shapes;
  FixFinder fixes;
  /// The model as it is declared, if shapes were given for its dynamic inputs.
  std::optional<ShapeAnalysis> general;
  std::optional<Point> point;
  std::optional<Alternatives> alternatives;
  /// The errors that an earlier one's notes have covered.
  DenseSet<size_t> covered;
};
} // namespace

Reporter::Reporter(func::FuncOp function, const Reporting &reporting)
    : function(function), reporting(reporting),
      shapes(function, {.inputs = reporting.inputs, .keepsHistory = true}),
      fixes(shapes) {
  auto given = llvm::map_to_vector(function.getArguments(), [&](Value input) {
    return shapes.getRefinedType(input);
  });
  SmallVector<Type> declared = getDeclaredTypes(function, given);
  for (bool ignoresNames : {false, true})
    if (!point && declared != given && !reporting.introduce)
      point = findPoint(
          general.emplace(function, ShapeOptions{.inputs = declared,
                                                 .keepsConditions = true,
                                                 .ignoresNames = ignoresNames}),
          given);
}

/// Exporters often leave an output's batch as it was, and runtimes allow that.
/// A decoder's two branches, with and without a cache, suit different shapes.
bool Reporter::isOnlyForTheseInputs(const ShapeError &error) const {
  return (error.output || error.isAvoidable) && general &&
         llvm::none_of(general->getErrors(), [&](const ShapeError &other) {
           return isSamePlace(other, error);
         });
}

void Reporter::advise(const ShapeError &error, InFlightDiagnostic &diagnostic) {
  bool isFirst = !alternatives;
  if (isFirst)
    alternatives = point ? findAlternatives(*general, *point) : Alternatives();
  Advice advice;
  if (const auto &batch = alternatives->batch; batch && isFirst)
    if (auto help =
            fixes.unbakeBatch(batch->working, batch->given, batch->input))
      advice.helps = {*help};
  // With a sound model, every error comes from the shapes that it was given.
  bool blamesInputs = !advice.helps.empty() || alternatives->areClose;
  if (advice.helps.empty())
    advice = fixes.advise(error, /*sizesOnly=*/alternatives->areClose);
  if (blamesInputs) {
    advice.alsoRemoves.clear();
    for (auto [index, other] : llvm::enumerate(shapes.getErrors()))
      if (&other > &error && !other.output)
        advice.alsoRemoves.push_back(index);
  }

  SmallVector<std::string> others;
  for (size_t index : advice.alsoRemoves)
    if (const ShapeError &other = shapes.getErrors()[index];
        !isOnlyForTheseInputs(other) && covered.insert(index).second)
      others.push_back(describePlace(function, other));
  if (size_t count = others.size(); count > kMostQuoted + 1) {
    others.resize(kMostQuoted);
    others.push_back(std::to_string(count - kMostQuoted) + " more");
  }
  if (!others.empty())
    diagnostic.attachNote() << "the same cause breaks " << listAll(others);

  if (isFirst && !alternatives->shapes.empty()) {
    for (const std::string &requirement : alternatives->requirements)
      diagnostic.attachNote() << "for this model, " << requirement;
    bool isOne = alternatives->shapes.size() == 1;
    advice.helps.insert(alternatives->areClose ? advice.helps.begin()
                                               : advice.helps.end(),
                        (isOne ? "the nearest shape that works is "
                               : "the nearest shapes that work are ") +
                            llvm::join(alternatives->shapes, " and "));
  }
  if (error.output)
    advice.helps.insert(
        advice.helps.begin(),
        "declaring it as " +
            shapes.getSymbols().format(
                *shapes.get(error.op->getOperand(*error.output)).shape) +
            " removes this error");
  for (const std::string &help : advice.helps)
    diagnostic.attachNote() << "help: " << help;
}

LogicalResult Reporter::run() {
  size_t reported = 0;
  for (auto [index, error] : llvm::enumerate(shapes.getErrors())) {
    if (covered.contains(index) ||
        (reporting.isWanted && !reporting.isWanted(error)))
      continue;
    std::string headline = describePlace(function, error) + " " + error.message;
    if (isOnlyForTheseInputs(error)) {
      emitWarning(locate(error)) << headline << " for these inputs";
      continue;
    }
    InFlightDiagnostic diagnostic =
        reporting.onlyWarns ? emitWarning(locate(error))
                            : markAsShapeError(emitError(locate(error)));
    diagnostic << headline;
    if (++reported > kMostExplained)
      continue;
    if (reporting.introduce)
      diagnostic.attachNote() << reporting.introduce(error);
    for (const Note &note : tellCauses(shapes, error))
      diagnostic.attachNote(note.location) << note.text;
    advise(error, diagnostic);
  }
  return success(!reported || reporting.onlyWarns);
}

LogicalResult shape_check::reportErrors(func::FuncOp function,
                                        const Reporting &reporting) {
  return Reporter(function, reporting).run();
}

LogicalResult ShapeAnalysis::emitErrors() const {
  return errors.empty() ? success() : reportErrors(function, {options.inputs});
}
