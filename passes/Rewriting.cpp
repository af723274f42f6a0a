#include "Rewriting.h"

#include "Casts.h"
#include "amp/Dialect/Constants.h"
#include "amp/Dialect/Likeness.h"
#include "amp/Dialect/Names.h"
#include "amp/Upstream/Upstream.h"
#include "mlir/IR/Dominance.h"
#include "llvm/ADT/MapVector.h"

using namespace mlir;
using namespace amp;

void amp::addPassDependencies(DialectRegistry &registry) {
  registry.insert<AmpDialect>();
  registerUpstreamModels(registry);
}

namespace {
/// The uses that draw on one value, by the element type that they need.
struct Demand {
  llvm::SmallMapVector<Type, SmallVector<OpOperand *, 2>, 2> uses;
  /// The casts that already convert it.
  SmallVector<Operation *, 1> casts;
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
  auto op = value.getDefiningOp<PrecisionOpInterface>();
  ElementsAttr payload = op ? op.getPayload() : nullptr;
  value.setType(withElementType(value.getType(), element));
  if (payload)
    op.setPayload(convertElements(payload, element));
}

/// An amp constant's attributes tie it to its node, which a copy is not.
static Value copyConstant(OpBuilder &builder, Value source,
                          ElementsAttr elements) {
  if (!source.getDefiningOp<ConstantOp>())
    return builder.clone(*source.getDefiningOp())->getResult(0);
  return ConstantOp::create(builder, source.getLoc(), source.getType(),
                            elements);
}

/// Serves each type that is asked of `source`.
static void supply(Value source, Demand &demand, DominanceInfo &dominance,
                   ExistingCasts existing) {
  OpBuilder builder(source.getContext());
  builder.setInsertionPointAfterValue(source);
  Type own = getElementType(source);
  ElementsAttr elements = getAnyConstant(source);
  bool sourceIsFree =
      elements && !demand.uses.contains(own) &&
      (existing == ExistingCasts::PlaceAfresh || demand.casts.empty());
  SmallVector<std::pair<Type, ArrayRef<OpOperand *>>> converted;

  for (auto &[type, uses] : demand.uses) {
    auto canServe = [&](Operation *cast) {
      Type has = getElementType(cast->getResult(0));
      bool isSpare = existing == ExistingCasts::PlaceAfresh &&
                     isa<CastOp>(cast) &&
                     (has == own || !demand.uses.contains(has));
      return (has == type || isSpare) &&
             llvm::all_of(uses, [&](OpOperand *use) {
               return dominance.properlyDominates(cast->getResult(0),
                                                  use->getOwner());
             });
    };
    auto *reusable = llvm::find_if(demand.casts, canServe);
    bool hasCast = llvm::any_of(demand.casts, [&](Operation *cast) {
      return getElementType(cast->getResult(0)) == type;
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
      if (isa<CastOp>(*reusable))
        (*reusable)->setOperand(0, source);
      setElement(value = (*reusable)->getResult(0), type);
    } else if (type != own) {
      value = createCast(builder, source, type,
                         llvm::map_to_vector(uses, [](OpOperand *use) {
                           return use->getOwner();
                         }));
    }
    for (OpOperand *use : uses)
      use->set(value);
  }

  SmallVector<std::pair<Value, Type>, 2> retyped;
  for (auto [type, uses] : converted) {
    Value value = source;
    if (!std::exchange(sourceIsFree, false))
      value = copyConstant(builder, source, elements);
    retyped.emplace_back(value, type);
    for (OpOperand *use : uses)
      use->set(value);
  }
  // Each copy starts from the elements as they came.
  for (auto [value, type] : retyped)
    setElement(value, type);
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
  SmallVector<Operation *> casts;
  // Another dialect's cast serves again only as it is, while its source has
  // this type.
  DenseMap<Operation *, Type> outsideCasts;
  bool hasOutsideOps = false;
  function.walk<WalkOrder::PreOrder>([&](Operation *op) {
    hasOutsideOps |= getDescriber(op) != nullptr;
    auto cast = dyn_cast<CastOp>(op);
    if (cast ? isMixable(getElementType(cast)) : afresh && isCast(op)) {
      Value input = op->getOperand(0);
      casts.push_back(op);
      if (!cast)
        outsideCasts[op] =
            isShortestCast(op) ? getElementType(skipCasts(input)) : Type();
      requests.push_back(
          {afresh ? skipCasts(input) : input, &op->getOpOperand(0)});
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
    else if (isa<CastOp>(use->getOwner()) ||
             outsideCasts.at(use->getOwner()) == getElementType(source))
      demand.casts.push_back(use->getOwner());
  }
  DominanceInfo dominance(function);
  for (auto &[source, demand] : demands)
    supply(source, demand, dominance, existing);
  if (afresh)
    for (Operation *cast : llvm::reverse(casts))
      if (cast->use_empty())
        cast->erase();
  if (hasOutsideOps)
    function.walk([](Operation *op) {
      if (const PrecisionDialectInterface *describer = getDescriber(op))
        describer->adapt(op);
    });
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
