#include "Errors.h"
#include "Requirements.h"
#include "amp/Analysis/ShapeCheck.h"
#include "amp/Analysis/Summary.h"
#include "amp/Dialect/Names.h"
#include "amp/Dialect/Ops.h"
#include "llvm/ADT/MapVector.h"

using namespace mlir;
using namespace amp;
using namespace amp::shape_check;

static constexpr size_t kMostExamples = 3;

/// The type that the model states for a result, if it states a shape.
static RankedTensorType getAnnotation(OpResult result) {
  auto types = result.getOwner()->getAttrOfType<ArrayAttr>(kAnnotatedAttr);
  auto type = types && result.getResultNumber() < types.size()
                  ? dyn_cast<TypeAttr>(types[result.getResultNumber()])
                  : nullptr;
  return dyn_cast<RankedTensorType>(type ? type.getValue() : result.getType());
}

static void warnOfStaleShapes(const ShapeAnalysis &shapes) {
  std::optional<InFlightDiagnostic> warning;
  size_t count = 0;
  shapes.getFunction().getBody().walk([&](Operation *op) {
    if (!isa_and_present<AmpDialect>(op->getDialect()))
      return;
    for (OpResult result : op->getResults()) {
      RankedTensorType written = getAnnotation(result);
      if (!written || !shapes.get(result).shape)
        continue;
      Type inferred = shapes.getRefinedType(result);
      if (succeeded(verifyCompatibleShape(inferred, written)) ||
          ++count > kMostExamples)
        continue;
      warning.emplace(emitWarning(op->getLoc()))
          << describe(op) << " is annotated as "
          << written.clone(getElementType(result)) << ", but gives "
          << inferred;
    }
  });
  if (count > kMostExamples)
    warning->attachNote() << count - kMostExamples
                          << " more annotations are stale too";
}

namespace {
/// Why a clause makes a model useless.
struct Defect {
  std::string text;
  /// No size at all can work.
  bool isCertain;
};
} // namespace

/// Whether both sides grow with the size, as two feature maps do.
static bool bothGrow(Solver &solver, const Clause &clause) {
  Point small(solver.shapes.getInputSizes().size(), Solver::kLarge / 2);
  Point large(small.size(), Solver::kLarge);
  return llvm::all_of(ArrayRef{&clause.condition->a, &clause.condition->b},
                      [&](const Dim *side) {
                        return solver.evaluate(*side, clause, small) <
                               solver.evaluate(*side, clause, large);
                      });
}

/// Whether every run needs the clause. A constant 0 shows that the model is
/// meant for empty tensors, which the solver does not try.
static bool isBinding(const Clause *clause) {
  const SizeCondition &condition = *clause->condition;
  return !condition.isOptional && condition.guard.is(1) &&
         (condition.kind != SizeCondition::Kind::Equal ||
          (!condition.a.is(0) && !condition.b.is(0)));
}

/// The first clause on one size that no value meets along with those before it,
/// or null. The search among several sizes is greedy, so its failure shows
/// nothing.
static const Clause *findConflict(Solver &solver, Clauses clauses) {
  Point point = solver.getUsualPoint();
  DenseMap<unsigned, SmallVector<const Clause *>> bySize;
  for (const Clause *clause : clauses) {
    if (clause->sizes.size() != 1)
      continue;
    unsigned size = clause->sizes.front();
    bySize[size].push_back(clause);
    auto works = [&](int64_t value) {
      point[size] = value;
      return llvm::all_of(llvm::reverse(bySize[size]), [&](const Clause *each) {
        return solver.holds(*each, point);
      });
    };
    if (!solver.holds(*clause, point) &&
        llvm::none_of(solver.getTrials(size), works))
      return solver.isExhausted() ? nullptr : clause;
  }
  return nullptr;
}

static std::optional<Defect> findDefect(Solver &solver, const Clause &clause) {
  static constexpr int64_t kTiny = 64;
  Point point = solver.getUsualPoint();
  if (!isBinding(&clause) || solver.holds(clause, point))
    return std::nullopt;
  if (clause.sizes.size() > 1) {
    if (solver.satisfy(&clause, point) ||
        solver.satisfy(&clause, Point(point.size(), 1)) || solver.isExhausted())
      return std::nullopt;
    return Defect{"no input sizes were found for which this works", false};
  }
  unsigned size = clause.sizes.front();
  const InputSize &input = solver.shapes.getInputSizes()[size];
  auto works = [&](int64_t value) {
    point[size] = value;
    return solver.holds(clause, point);
  };
  ArrayRef<int64_t> trials = solver.getTrials(size);
  auto greatest = llvm::find_if(llvm::reverse(trials), works);
  if (greatest == trials.rend())
    // Exporters give one name to sizes that differ, and runtimes allow that.
    return Defect{"this fails whatever " + input.name + " is",
                  input.axes.size() == 1 &&
                      (!works(0) || bothGrow(solver, clause))};
  if (*greatest > kTiny || !bothGrow(solver, clause))
    return std::nullopt;
  return Defect{llvm::formatv("this fails wherever {0} is over {1}", input.name,
                              *greatest),
                false};
}

/// Reports the ops that no real input suits, each for an example of one.
static LogicalResult reportDefects(Solver &solver, ShapeProof *proof) {
  llvm::MapVector<Operation *, Defect> defects;
  SmallVector<const Clause *> sound;
  for (const Clause *clause : solver.getClauses()) {
    if (std::optional<Defect> defect =
            solver.isExhausted() ? std::nullopt : findDefect(solver, *clause))
      defects.insert({clause->condition->op, *defect});
    else if (defects.empty())
      sound.push_back(clause);
  }
  llvm::erase_if(sound, std::not_fn(isBinding));
  if (const Clause *conflict =
          defects.empty() ? findConflict(solver, sound) : nullptr) {
    defects.insert(
        {conflict->condition->op,
         {"no input sizes were found that suit both this and the ops before it",
          false}});
    sound.erase(llvm::find(sound, conflict), sound.end());
  }
  if (defects.empty())
    return success();
  if (proof)
    proof->suitsRealInputs = false;
  func::FuncOp function = solver.shapes.getFunction();
  Point usual = solver.getUsualPoint();
  SmallVector<Type> example =
      getTypesAt(solver.shapes, solver.satisfy(sound, usual).value_or(usual));
  auto introduce = [&](const ShapeError &error) {
    return defects[error.op].text + "; the sizes shown are for " +
           formatInputs(function, example, function.getArgumentTypes());
  };
  for (bool isCertain : {true, false}) {
    auto isWanted = [&](const ShapeError &error) {
      return llvm::none_of(solver.shapes.getErrors(),
                           [&](const ShapeError &known) {
                             return known.op == error.op;
                           }) &&
             defects.contains(error.op) &&
             defects[error.op].isCertain == isCertain;
    };
    if (failed(
            reportErrors(function, {example, isWanted, introduce, !isCertain})))
      return failure();
  }
  return success();
}

static void addProof(Solver &solver, ShapeProof &proof) {
  const ShapeAnalysis &shapes = solver.shapes;
  proof.hasDynamicInputs |= !shapes.getInputSizes().empty();
  for (const Requirement &requirement : findRequirements(solver))
    proof.requirements.push_back({requirement.text,
                                  getNodeName(requirement.op).str(),
                                  describe(requirement.op)});
  SmallVector<const Clause *> binding = solver.getClauses();
  llvm::erase_if(binding, std::not_fn(isBinding));
  Point usual = solver.getUsualPoint();
  proof.suitsRealInputs &= solver.satisfy(binding, usual) ||
                           solver.satisfy(binding, Point(usual.size(), 1));
  DenseSet<Operation *> undecided;
  for (const SizeCondition &condition : shapes.getConditions())
    if (solver.isExhausted() || !solver.canDecide(condition))
      undecided.insert(condition.op);
  SmallVector<Operation *> unseen;
  shapes.getFunction().walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (!isComputation(op))
      return;
    ShapeAnalysis::Scrutiny scrutiny = shapes.getScrutiny(op);
    if (scrutiny == ShapeAnalysis::Scrutiny::None || undecided.contains(op))
      unseen.push_back(op);
    else
      ++(scrutiny == ShapeAnalysis::Scrutiny::Rule ? proof.proved
                                                   : proof.inferred);
  });
  proof.unseen += unseen.size();
  std::ranges::stable_partition(unseen, [](Operation *op) {
    return isa<ForeignOp>(op) && !op->hasAttr(kSignatureAttr);
  });
  for (Operation *op : unseen)
    if (proof.unseenExamples.size() < kMostExamples)
      proof.unseenExamples.push_back(describe(op));
}

ShapeAnalysis amp::analyseForCheck(func::FuncOp function) {
  ShapeAnalysis named(function, {.keepsConditions = true});
  if (named.getErrors().empty() || named.getInputSizes().empty())
    return named;
  ShapeAnalysis apart(function,
                      {.keepsConditions = true, .ignoresNames = true});
  Solver solver(apart);
  SmallVector<const Clause *> clauses = solver.getClauses();
  // Where one input has both sizes, its names were hardly chosen by accident.
  if (!apart.getErrors().empty() ||
      !solver.satisfy(clauses, solver.getUsualPoint()) ||
      llvm::none_of(clauses, [&](const Clause *clause) {
        return clause->condition->op == named.getErrors().front().op &&
               !llvm::all_equal(
                   llvm::map_to_vector(clause->sizes, [&](unsigned size) {
                     return apart.getInputSizes()[size].axes.front().first;
                   }));
      }))
    return named;
  const ShapeError &error = named.getErrors().front();
  (emitWarning(error.op->getLoc())
   << describe(error.op) << " " << error.message)
          .attachNote()
      << "it works only if input sizes that have the same name differ, which "
         "runtimes allow";
  return apart;
}

SmallVector<Type> amp::chooseInputTypes(func::FuncOp function, int64_t size) {
  ShapeAnalysis shapes(function, {.keepsConditions = true});
  Solver solver(shapes);
  Point wanted = solver.getUsualPoint(size);
  SmallVector<const Clause *> clauses = solver.getClauses();
  llvm::erase_if(clauses, std::not_fn(isBinding));
  return getTypesAt(shapes, solver.satisfy(clauses, wanted).value_or(wanted));
}

LogicalResult amp::checkShapes(const ShapeAnalysis &shapes, ShapeProof *proof) {
  warnOfStaleShapes(shapes);
  bool hasErrors = failed(shapes.emitErrors());
  Solver solver(shapes);
  if (failed(reportDefects(solver, proof)) || hasErrors)
    return failure();
  if (proof)
    addProof(solver, *proof);
  return success();
}

LogicalResult amp::checkShapesFor(func::FuncOp function,
                                  ArrayRef<Type> inputs) {
  // Whether a region runs depends on the inputs' values too.
  auto isSure = [&](const ShapeError &error) {
    return !error.output && error.op->getParentOp() == function;
  };
  ShapeOptions options{llvm::to_vector_of<Type>(inputs)};
  if (llvm::none_of(ShapeAnalysis(function, options).getErrors(), isSure))
    return success();
  return reportErrors(function, {options.inputs, isSure});
}
