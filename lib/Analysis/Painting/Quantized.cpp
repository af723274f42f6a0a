// Runtimes replace DequantizeLinear, an op and QuantizeLinear by one integer
// kernel, but not across a cast.

#include "Painting/Canvas.h"
#include "Roles.h"
#include "amp/Dialect/Constants.h"
#include "amp/Dialect/Names.h"
#include "amp/Dialect/Ops.h"
#include "llvm/ADT/MapVector.h"

using namespace mlir;
using namespace amp;

static bool dequantizes(Operation *op) {
  return op &&
         isForeign(op, {"DequantizeLinear", "com.microsoft::DequantizeLinear"});
}

static bool quantizes(Operation *op) {
  return isForeign(op, {"QuantizeLinear", "com.microsoft::QuantizeLinear"});
}

/// It only picks elements of one operand, so runtimes run it on the integers.
static bool moves(Operation *op) { return getPickedOperands(op).size() == 1; }

static Operation *getProducer(Value value) {
  return skipCasts(value).getDefiningOp();
}

/// The DequantizeLinear that makes an op's second factor from constants.
static Operation *getWeightSource(Operation *op) {
  Operation *source = getProducer(op->getOperand(1));
  return dequantizes(source) && source->getNumOperands() > 1 &&
                 getConstant(skipCasts(source->getOperand(1)))
             ? source
             : nullptr;
}

/// Whether a DequantizeLinear can give its readers the low type itself.
static bool canGiveLow(const Canvas &canvas, Operation *op) {
  std::optional<SlotId> id = canvas.graph.find(op->getResult(0));
  bool overflows = false;
  return id && canvas.slots[*id].painted &&
         (canvas.slots[*id].allowed & toFloatSet(canvas.low)) &&
         canvas.nodes[*id].choice.ground == Ground::Unlisted &&
         canvas.policy.lookup(op).pattern.empty() &&
         canvas.findUnfitConstant(*id, canvas.low, overflows).empty();
}

namespace {
class GroupFinder {
public:
  explicit GroupFinder(const Canvas &canvas) : canvas(canvas) {}

  /// Each op of a group, with the op that makes it one.
  llvm::MapVector<Operation *, Operation *> find(ArrayRef<Operation *> ops);

private:
  Operation *findSource(Value value) const {
    return sources.lookup(getProducer(value));
  }
  Operation *findSink(Operation *op) const;
  Operation *findAnchor(Operation *op) const;
  void keepScaling(Operation *op);

  const Canvas &canvas;
  /// The DequantizeLinear whose elements an op gives, and the QuantizeLinear
  /// that takes those of its first operand.
  DenseMap<Operation *, Operation *> sources, sinks;
  llvm::MapVector<Operation *, Operation *> kept;
};
} // namespace

Operation *GroupFinder::findSink(Operation *op) const {
  for (Value result : op->getResults())
    for (OpOperand *use : getUsesThroughCasts(result))
      if (Operation *sink = sinks.lookup(use->getOwner());
          sink && use->getOperandNumber() == 0)
        return sink;
  return nullptr;
}

Operation *GroupFinder::findAnchor(Operation *op) const {
  Operation *source = nullptr;
  for (Value operand : op->getOperands())
    source = source ? source : findSource(operand);
  if (!source)
    return nullptr;
  if (findSink(op) || isa<ArgMaxOp, ArgMinOp>(op))
    return source;
  // An integer contraction may give floats.
  if (!isContraction(op) || op->getNumOperands() < 2 ||
      !findSource(op->getOperand(1)))
    return nullptr;
  if (findSource(op->getOperand(0)))
    return source;
  // ONNX Runtime multiplies f32 and f16 by quantized weights as they are.
  if (!isa<MatmulOp, GemmOp>(op))
    return nullptr;
  Operation *weights = getWeightSource(op);
  bool goesAlong = weights && canvas.low.isF16() &&
                   canGiveLow(canvas, weights) &&
                   getUsesThroughCasts(weights->getResult(0)).size() == 1;
  return goesAlong ? nullptr : source;
}

/// Dynamic quantization writes out what follows the integer product: a cast,
/// and a product with the two scales.
void GroupFinder::keepScaling(Operation *op) {
  for (unsigned side : {0, 1}) {
    Operation *product = getProducer(op->getOperand(side));
    if (!product || !isForeign(product, {"ConvInteger", "MatMulInteger"}))
      continue;
    kept.try_emplace(op, product);
    if (Operation *scale = getProducer(op->getOperand(1 - side));
        isa_and_present<MulOp>(scale))
      kept.try_emplace(scale, product);
  }
}

llvm::MapVector<Operation *, Operation *>
GroupFinder::find(ArrayRef<Operation *> ops) {
  for (Operation *op : ops)
    if (dequantizes(op))
      sources[op] = op;
    else if (Operation *source =
                 moves(op) ? findSource(op->getOperand(0)) : nullptr)
      sources[op] = source;
  // Saturation does the work of a Relu or a Clip.
  for (Operation *op : llvm::reverse(ops))
    if (quantizes(op))
      sinks[op] = op;
    else if (Operation *sink =
                 moves(op) || isa<ReluOp, ClipOp>(op) ? findSink(op) : nullptr)
      sinks[op] = sink;

  for (Operation *op : ops) {
    if (isa<CastOp>(op))
      continue;
    Operation *anchor = sources.lookup(op);
    if (!anchor && sinks.contains(op) &&
        (!isa<ReluOp, ClipOp>(op) ||
         kept.contains(getProducer(op->getOperand(0)))))
      anchor = sinks.lookup(op);
    // A bias becomes part of the product before it.
    for (unsigned side : {0, 1})
      if (Operation *before =
              isa<AddOp>(op) ? getProducer(op->getOperand(side)) : nullptr;
          !anchor && isa_and_present<MatmulOp, MulOp>(before) &&
          getConstant(skipCasts(op->getOperand(1 - side))))
        anchor = kept.lookup(before);
    if (!anchor)
      anchor = findAnchor(op);
    if (anchor)
      kept.try_emplace(op, anchor);
    else if (isa<MulOp>(op))
      keepScaling(op);
  }
  return std::move(kept);
}

QuantizedGroups::QuantizedGroups(Canvas &canvas, func::FuncOp function)
    : canvas(canvas) {
  WalkResult search = function.walk([](ForeignOp op) {
    return dequantizes(op) || quantizes(op) ||
                   isForeign(op, {"ConvInteger", "MatMulInteger"})
               ? WalkResult::interrupt()
               : WalkResult::advance();
  });
  if (!search.wasInterrupted())
    return;
  SmallVector<Operation *> ops;
  function.walk<WalkOrder::PreOrder>([&](PrecisionOpInterface op) {
    if (!op->getNumRegions())
      ops.push_back(op);
  });
  members = GroupFinder(canvas).find(ops).takeVector();
  DenseSet<Operation *> kept(llvm::from_range, llvm::make_first_range(members));
  for (Operation *op : ops)
    if (isContraction(op) && op->getNumOperands() > 1 && !kept.contains(op))
      if (Operation *source = getWeightSource(op);
          source && canGiveLow(canvas, source))
        weights.push_back(source);
}

void QuantizedGroups::keepTypes() {
  for (auto [op, anchor] : members)
    for (SlotId id : canvas.graph.getSlotsOf(op)) {
      PaintNode &node = canvas.nodes[id];
      if (node.choice.ground == Ground::Pin)
        continue;
      canvas.settle(id, canvas.slots[id].type, Ground::NoLowForm,
                    "part of a quantized group" +
                        (op == anchor ? "" : " with " + describe(anchor)) +
                        ", which a cast would keep runtimes from fusing");
      node.choice.hazard = kQuantizedMark;
      node.deniedBy = nullptr;
    }
}

void QuantizedGroups::lowerWeights() {
  for (Operation *op : weights) {
    SmallVector<OpOperand *> uses = getUsesThroughCasts(op->getResult(0));
    std::optional<SlotId> id = canvas.graph.find(op->getResult(0));
    if (id && llvm::all_of(uses, [&](OpOperand *use) {
          std::optional<SlotId> reader = canvas.graph.find(*use);
          return reader && canvas.nodes[*reader].choice.type == canvas.low;
        })) {
      Operation *reader = uses.front()->getOwner();
      canvas.settle(*id, canvas.low, Ground::Casts,
                    "it gives the weights of " + describe(reader) +
                        " in that op's type",
                    reader);
      canvas.nodes[*id].choice.hazard = {};
    }
  }
}
