#include "Rewriting.h"
#include "amp/Dialect/Likeness.h"
#include "amp/Dialect/Names.h"

using namespace mlir;
using namespace amp;

/// Takes the op's mark off it, into the types of its slots.
static LogicalResult readMark(Operation *op, const TypeGraph &graph,
                              MutableArrayRef<Type> types) {
  Attribute mark = op->removeAttr(kTypeAttr);
  if (!mark)
    return success();
  auto each = dyn_cast<ArrayAttr>(mark);
  for (auto [index, id] : llvm::enumerate(graph.getSlotsOf(op))) {
    const Slot &slot = graph.getSlots()[id];
    if (!each && !slot.painted)
      continue;
    auto type =
        dyn_cast_if_present<TypeAttr>(!each                 ? mark
                                      : index < each.size() ? each[index]
                                                            : nullptr);
    if (!type || (type.getValue() != slot.type &&
                  !(toFloatSet(type.getValue()) & slot.allowed)))
      return emitError(op->getLoc())
             << describe(op) << " cannot take the type " << mark;
    types[id] = type.getValue();
  }
  return success();
}

/// Another dialect's constants may share a resource, as two entry points share
/// their weights, and each has been narrowed by itself.
static void shareResources(ModuleOp module) {
  DenseMap<std::pair<Type, ArrayRef<char>>, ElementsAttr> seen;
  module.walk([&](PrecisionOpInterface op) {
    if (!getDescriber(op) || !isConstant(op))
      return;
    auto resource = dyn_cast_if_present<DenseResourceElementsAttr>(
        getAnyConstant(op->getResult(0)));
    if (resource && isLow(resource.getType().getElementType()))
      op.setPayload(
          seen.try_emplace({resource.getType(), resource.getData()}, resource)
              .first->second);
  });
}

namespace {
struct InsertCastsPass : FunctionPass<InsertCastsPass> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(InsertCastsPass)
  static constexpr StringLiteral kArgument = "amp-insert-casts";
  static constexpr StringLiteral kDescription =
      "Give ops the types that they are marked with";

  void runOnOperation() override {
    metOutsideOps = false;
    FunctionPass::runOnOperation();
    if (metOutsideOps)
      shareResources(getOperation());
  }

  LogicalResult run(func::FuncOp function) {
    KeptAnalyses &kept = keep(function);
    const TypeGraph &graph = kept.getGraph();
    auto types = llvm::map_to_vector(
        graph.getSlots(), [](const Slot &slot) { return slot.type; });
    bool hasOutsideOps = false;
    if (function
            .walk([&](Operation *op) -> WalkResult {
              hasOutsideOps |= getDescriber(op) != nullptr;
              return readMark(op, graph, types);
            })
            .wasInterrupted())
      return failure();
    applyTypes(function, graph, types, ExistingCasts::PlaceAfresh);
    metOutsideOps |= hasOutsideOps;
    kept.graph.reset();
    kept.sizes = std::move(kept.shapes);
    // Another dialect adapts its ops in ways that the sizes do not follow.
    if (hasOutsideOps)
      kept.sizes.reset();
    if (kept.sizes)
      kept.sizes->adoptCastsAndConstants();
    return success();
  }

  bool metOutsideOps = false;
};
} // namespace

std::unique_ptr<Pass> amp::createInsertCastsPass() {
  return std::make_unique<InsertCastsPass>();
}
