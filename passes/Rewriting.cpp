#include "Rewriting.h"

#include "amp/Dialect/Constants.h"
#include "amp/Dialect/Names.h"
#include "amp/Dialect/Ops.h"
#include "mlir/IR/Dominance.h"
#include "llvm/ADT/MapVector.h"

using namespace mlir;
using namespace amp;

namespace {
/// The uses that draw on one value, by the element type that they need.
struct Demand {
  llvm::SmallMapVector<Type, SmallVector<OpOperand *, 2>, 2> uses;
  /// The casts that already convert it.
  SmallVector<CastOp, 1> casts;
};
} // namespace

static bool canConvert(ElementsAttr elements, Type to) {
  Type from = elements.getElementType();
  if (!isMixable(from))
    return false;
  return !isLow(to) || !checkFit(elements, to).overflows;
}

static void setElement(Value value, Type element) {
  if (getElementType(value) == element)
    return;
  value.setType(withElementType(value.getType(), element));
  if (auto op = value.getDefiningOp<PrecisionOpInterface>();
      op && op.getPayload())
    op.setPayload(convertElements(op.getPayload(), element));
}

/// Serves each type that is asked of `source`.
static void supply(Value source, Demand &demand, DominanceInfo &dominance,
                   ExistingCasts existing) {
  OpBuilder builder(source.getContext());
  builder.setInsertionPointAfterValue(source);
  Type own = getElementType(source);
  ElementsAttr elements = getConstant(source);
  bool sourceIsFree =
      elements && !demand.uses.contains(own) &&
      (existing == ExistingCasts::PlaceAfresh || demand.casts.empty());
  SmallVector<std::pair<Type, ArrayRef<OpOperand *>>> converted;

  for (auto &[type, uses] : demand.uses) {
    auto canServe = [&](CastOp cast) {
      Type has = getElementType(cast);
      bool isSpare = existing == ExistingCasts::PlaceAfresh &&
                     (has == own || !demand.uses.contains(has));
      return (has == type || isSpare) &&
             llvm::all_of(uses, [&](OpOperand *use) {
               return dominance.properlyDominates(cast.getResult(),
                                                  use->getOwner());
             });
    };
    auto *reusable = llvm::find_if(demand.casts, canServe);
    bool hasCast = llvm::any_of(demand.casts, [&](CastOp cast) {
      return getElementType(cast) == type;
    });
    Value value = source;
    // A weight that is stored narrow and cast up stays small that way.
    if (type != own && elements && (isLow(type) || !hasCast) &&
        canConvert(elements, type)) {
      converted.emplace_back(type, uses);
      continue;
    }
    sourceIsFree = false;
    if (type != own && reusable != demand.casts.end()) {
      reusable->getInputMutable().set(source);
      setElement(value = reusable->getResult(), type);
    } else if (type != own) {
      value = CastOp::create(builder, source.getLoc(),
                             withElementType(source.getType(), type), source);
    }
    for (OpOperand *use : uses)
      use->set(value);
  }

  for (auto [type, uses] : converted) {
    Value value = source;
    if (std::exchange(sourceIsFree, false))
      setElement(source, type);
    else
      value = ConstantOp::create(builder, source.getLoc(),
                                 withElementType(source.getType(), type),
                                 convertElements(elements, type));
    for (OpOperand *use : uses)
      use->set(value);
  }
}

void amp::applyTypes(func::FuncOp function, const TypeGraph &graph,
                     ArrayRef<Type> types, ExistingCasts existing) {
  bool afresh = existing == ExistingCasts::PlaceAfresh;
  struct Request {
    Value source;
    OpOperand *use;
    /// Null for the operand of a cast.
    Type type;
  };
  std::vector<Request> requests;
  SmallVector<CastOp> casts;
  function.walk<WalkOrder::PreOrder>([&](Operation *op) {
    auto cast = dyn_cast<CastOp>(op);
    if (cast && isMixable(getElementType(cast))) {
      casts.push_back(cast);
      requests.push_back({afresh ? skipCasts(cast) : cast.getInput(),
                          &cast.getInputMutable()});
      return;
    }
    for (OpOperand &use : op->getOpOperands()) {
      Type type = getElementType(use.get());
      if (!toFloatSet(type) || !isa<TensorType>(use.get().getType()))
        continue;
      Value source = afresh ? skipCasts(use.get()) : use.get();
      if (std::optional<SlotId> slot = graph.find(use))
        type = types[*slot];
      // A cast to an integer or to f64 reads whichever float type there is.
      if (cast && isMixable(getElementType(source))) {
        std::optional<SlotId> slot = graph.find(source);
        type = slot ? types[*slot] : getElementType(source);
      }
      requests.push_back({source, &use, type});
    }
  });

  for (auto [slot, type] : llvm::zip(graph.getSlots(), types))
    for (Value definition : slot.definitions)
      setElement(definition, type);
  // Most values already have the one type that is asked of them.
  DenseMap<const void *, unsigned> numbers;
  for (auto [source, use, type] : requests)
    if (type != getElementType(source) || use->get() != source)
      numbers.try_emplace(source.getAsOpaquePointer(), numbers.size());
  std::vector<std::pair<Value, Demand>> demands(numbers.size());
  for (auto [source, use, type] : requests) {
    auto number = numbers.find(source.getAsOpaquePointer());
    if (number == numbers.end())
      continue;
    auto &[value, demand] = demands[number->second];
    value = source;
    if (type)
      demand.uses[type].push_back(use);
    else
      demand.casts.push_back(cast<CastOp>(use->getOwner()));
  }
  DominanceInfo dominance(function);
  for (auto &[source, demand] : demands)
    supply(source, demand, dominance, existing);
  if (afresh)
    for (CastOp cast : llvm::reverse(casts))
      if (cast->use_empty())
        cast->erase();
}

void amp::refineTypes(func::FuncOp function, const ShapeAnalysis &shapes) {
  // Callers and branches depend on the types as they are written.
  if (!function.getBody().hasOneBlock() ||
      !SymbolTable::symbolKnownUseEmpty(function, function->getParentOp()))
    return;
  std::tuple<const ShapeFacts *, Type, RankedTensorType> last;
  function.getBody().walk([&](Operation *op) {
    if (!isa_and_present<AmpDialect>(op->getDialect()))
      return;
    for (Value result : op->getResults()) {
      // Neighbours often share their facts.
      auto &[facts, before, inferred] = last;
      if (facts != &shapes.get(result) || before != result.getType())
        last = {&shapes.get(result), result.getType(),
                dyn_cast<RankedTensorType>(shapes.getRefinedType(result))};
      auto written = dyn_cast<RankedTensorType>(result.getType());
      if (!inferred || inferred == written)
        continue;
      bool stale = written && failed(verifyCompatibleShape(inferred, written));
      if (stale || !written ||
          inferred.getNumDynamicDims() <= written.getNumDynamicDims())
        result.setType(inferred);
    }
  });
  function.setType(function.getFunctionType().clone(
      function.getArgumentTypes(),
      function.front().getTerminator()->getOperandTypes()));
}
