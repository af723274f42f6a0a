// The state that the stages of painting share.
#pragma once

#include "amp/Analysis/Painting.h"
#include "amp/Analysis/Ranges.h"

namespace amp {

/// A slot, and its neighbours as they are with the casts taken away.
struct PaintNode {
  Choice choice;
  /// It is no longer free to take either type.
  bool settled = false;
  /// The op whose need to be wide spreads to this slot.
  mlir::Operation *deniedBy = nullptr;
  llvm::SmallVector<SlotId, 2> producers, consumers;
  /// The types of the neighbours that are in no slot, constants aside.
  FloatSet fixedProducers = 0, fixedConsumers = 0;
  struct Constant {
    mlir::Value value;
    mlir::ElementsAttr elements;
    /// It is not one of a contraction's two factors.
    bool isAddend = false;
  };
  llvm::SmallVector<Constant, 1> constants;
};

struct Canvas {
  Canvas(const TypeGraph &graph, const Policy &policy,
         const ShapeAnalysis &shapes, const RangeAnalysis &ranges);

  void settle(SlotId id, mlir::Type type, Ground ground,
              const llvm::Twine &reason, mlir::Operation *cause = nullptr);
  /// Why one of the slot's constants does not fit `type`, or nothing.
  std::string findUnfitConstant(SlotId id, mlir::Type type,
                                bool &overflows) const;
  /// Marks all that `seeds` reach along `edges`, through the nodes that
  /// `enters` accepts, with the seed that reaches it first.
  std::vector<std::optional<SlotId>>
  reach(llvm::ArrayRef<SlotId> seeds,
        llvm::ArrayRef<llvm::SmallVector<SlotId, 2> PaintNode::*> edges,
        llvm::function_ref<bool(SlotId)> enters) const;

  /// f32, unless the slot is wider or has no such form.
  mlir::Type getWide(SlotId id) const {
    return isLow(slots[id].type) && (slots[id].allowed & kF32) ? f32
                                                               : slots[id].type;
  }
  mlir::Operation *getOp(SlotId id) const { return slots[id].ops.front(); }
  bool isOn(SlotId id, List list) const {
    return nodes[id].choice.list == list;
  }
  bool isFree(SlotId id) const { return !nodes[id].settled; }
  /// Whether it is free, and the user has not asked for it to be low.
  bool mayWiden(SlotId id) const {
    return isFree(id) && !(isOn(id, List::Allow) &&
                           nodes[id].choice.ground == Ground::UserList);
  }
  bool isSettledWide(SlotId id) const {
    return !isFree(id) && !isLow(nodes[id].choice.type);
  }
  bool isFreeClear(SlotId id) const {
    return isOn(id, List::Clear) && isFree(id);
  }
  auto ids() const { return llvm::seq<SlotId>(0, slots.size()); }
  template <typename Predicate>
  llvm::SmallVector<SlotId> select(Predicate predicate) const {
    return llvm::filter_to_vector(ids(), predicate);
  }

  const TypeGraph &graph;
  llvm::ArrayRef<Slot> slots;
  const Policy &policy;
  const ShapeAnalysis &shapes;
  const RangeAnalysis &ranges;
  mlir::Type low, f32;
  std::vector<PaintNode> nodes;

private:
  void connect(SlotId id);
};

// Lists.cpp
/// Settles what pins, the deny list and missing forms decide. Fails after
/// reporting a pin that cannot be honoured.
mlir::LogicalResult applyLists(Canvas &canvas);
void keepUnfitConstantsWide(Canvas &canvas, bool spreads);
/// Keeps wide the infer ops that each node with a `deniedBy` feeds, up to those
/// for which `ends` holds.
void spreadDeny(Canvas &canvas, llvm::function_ref<bool(SlotId)> ends);
/// Makes the free allow ops low, and returns them.
llvm::SmallVector<SlotId> lowerAllowOps(Canvas &canvas);
void widenSecondarySlots(Canvas &canvas);
void matchAttentionCaches(Canvas &canvas);

// Following.cpp: the baseline's placing of casts.
void lowerFedInferOps(Canvas &canvas, llvm::ArrayRef<SlotId> allowed);
void followProducers(Canvas &canvas);
void followConsumers(Canvas &canvas);

// Guards.cpp
void applyGuards(Canvas &canvas, mlir::func::FuncOp function);

// Regions.cpp
/// Keeps wide what the program itself asks to be f32.
void keepRegionsWide(Canvas &canvas);

// Quantized.cpp
class QuantizedGroups {
public:
  /// The lists must have been applied.
  QuantizedGroups(Canvas &canvas, mlir::func::FuncOp function);
  /// Gives each op of a group the type that it came with, unless it is pinned.
  void keepTypes();
  /// Lets weights be dequantized straight to the type of their low readers.
  void lowerWeights();

private:
  Canvas &canvas;
  /// Each op of a group, with the op that makes it one.
  llvm::SmallVector<std::pair<mlir::Operation *, mlir::Operation *>, 0> members;
  llvm::SmallVector<mlir::Operation *, 0> weights;
};

// Training.cpp
/// Does nothing unless the function has a backward pass.
void protectTraining(Canvas &canvas);

// Cut.cpp
/// Settles every node that is still free.
void placeCasts(Canvas &canvas, mlir::func::FuncOp function,
                llvm::ArrayRef<SlotId> allowed);

// Roofline.cpp
void putBackIslands(Canvas &canvas, mlir::func::FuncOp function,
                    Estimate &estimate);
void estimateTimes(const Canvas &canvas, mlir::func::FuncOp function,
                   Estimate &estimate);

// LayerNorms.cpp
void keepLayerNormsLoadable(Canvas &canvas);

} // namespace amp
