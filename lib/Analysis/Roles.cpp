#include "Roles.h"

#include "amp/Analysis/TypeGraph.h"
#include "amp/Dialect/Constants.h"
#include "amp/Dialect/Likeness.h"
#include "amp/Dialect/Names.h"

using namespace mlir;
using namespace amp;

StringRef amp::getContribName(Operation *op) {
  auto foreign = dyn_cast<ForeignOp>(op);
  StringRef name = foreign ? foreign.getKind() : StringRef();
  return (name.consume_front("com.microsoft::") ||
          name == "SimplifiedLayerNormalization") &&
                 op->getNumOperands() && op->getNumResults() &&
                 op->hasAttr(kSignatureAttr)
             ? name
             : StringRef();
}

/// The ONNX operator whose values are like those of one of ONNX Runtime's.
static StringRef getStandardKin(StringRef name) {
  if (name.ends_with("Attention"))
    return "Attention";
  return llvm::StringSwitch<StringRef>(name)
      .Cases("GroupNorm", "SkipGroupNorm", "GroupNormalization")
      .Case("RotaryEmbedding", "RotaryEmbedding")
      .Case("SimplifiedLayerNormalization", "LayerNormalization")
      .Default({});
}

bool amp::isForeign(Operation *op, ArrayRef<StringRef> types) {
  if (!isa<ForeignOp>(op) || !op->getNumOperands() || !op->getNumResults())
    return false;
  StringRef name = getContribName(op);
  return llvm::is_contained(types, getOpType(op)) ||
         (!name.empty() && llvm::is_contained(types, getStandardKin(name)));
}

bool amp::isTorchOp(Operation *op, StringRef words) {
  auto foreign = dyn_cast<ForeignOp>(op);
  return foreign && foreign.getFormat() == kTorchFormat &&
         op->getNumOperands() && op->getNumResults() &&
         op->hasAttr(kListedAttr) && foreign.getKind().contains(words);
}

Attribute amp::getArgumentAttr(Value value, StringRef name) {
  auto argument = dyn_cast<BlockArgument>(value);
  auto function =
      argument ? dyn_cast<func::FuncOp>(argument.getOwner()->getParentOp())
               : nullptr;
  return function && argument.getOwner()->isEntryBlock()
             ? function.getArgAttr(argument.getArgNumber(), name)
             : nullptr;
}

StringRef amp::getRole(Value value) {
  auto role =
      dyn_cast_if_present<StringAttr>(getArgumentAttr(value, kRoleAttr));
  return role ? role.getValue() : StringRef();
}

bool amp::isBackwardConvolution(Operation *op) {
  return op->getNumOperands() == 3 &&
         isForeign(op, {"Conv2DBackpropFilter", "Conv2DBackpropInput",
                        "Conv3DBackpropFilterV2", "Conv3DBackpropInputV2",
                        "DepthwiseConv2dNativeBackpropFilter",
                        "DepthwiseConv2dNativeBackpropInput"});
}

bool amp::isContraction(Operation *op) {
  return isLike<MatmulOp, GemmOp, ConvOp>(op) || isBackwardConvolution(op) ||
         isForeign(op, {"BatchMatMul", "BatchMatMulV2", "Conv2D", "Conv3D",
                        "DepthwiseConv2dNative"}) ||
         isForeign(op, {"Attention", "ConvTranspose", "DeformConv", "Einsum",
                        "GRU", "LSTM", "RNN"}) ||
         (op->getNumOperands() > 1 &&
          llvm::is_contained({"FusedConv", "FusedGemm", "FusedMatMul",
                              "GemmFastGelu", "NhwcConv", "TransposeMatMul"},
                             getContribName(op))) ||
         (isTorchOp(op) && op->getAttr(kListedAttr) ==
                               StringAttr::get(op->getContext(), "allow"));
}

bool amp::isNormalization(Operation *op) {
  return isLike<LayerNormOp, RmsNormOp, InstanceNormOp, BatchNormOp>(op) ||
         isForeign(op, {"BatchNormalization", "FusedBatchNorm",
                        "FusedBatchNormV2", "FusedBatchNormV3",
                        "GroupNormalization", "LayerNormalization",
                        "LpNormalization", "MeanVarianceNormalization"}) ||
         (!isTorchOp(op, "backward") &&
          llvm::any_of(ArrayRef<StringRef>{"batch_norm", "group_norm",
                                           "instance_norm", "layer_norm",
                                           "rms_norm"},
                       [&](StringRef kind) { return isTorchOp(op, kind); }));
}

bool amp::isSummation(Operation *op) {
  return isLike<ReduceSumOp, ReduceMeanOp, ReduceL1Op, ReduceL2Op,
                ReduceSumSquareOp>(op) ||
         isForeign(op, {"BiasAddGrad", "CumSum", "UnsortedSegmentSum"});
}

bool amp::isReduction(Operation *op) {
  return op->hasTrait<Reduction>() ||
         isLike<ReduceMaxOp, ReduceMeanOp, ReduceMinOp, ReduceProdOp,
                ReduceSumOp>(op);
}

bool amp::isAddition(Operation *op) {
  return isLike<AddOp, SubOp, SumOp, MeanOp>(op);
}

static bool onlyReshapes(Operation *op) {
  return isLike<IdentityOp, ReshapeOp, FlattenOp, SqueezeOp, UnsqueezeOp,
                TransposeOp, ExpandOp, TileOp>(op);
}

SmallVector<Value, 2> amp::getPickedOperands(Operation *op) {
  // Another dialect's maximum may also start from one of its inputs.
  if (getDescriber(op) && (isLike<ConcatOp, WhereOp>(op) || picksExtremes(op)))
    return llvm::filter_to_vector<2>(getInputs(op), [&](Value input) {
      return getElementType(input).isFloat() ==
                 getElementType(op->getResult(0)).isFloat() &&
             isa<TensorType>(input.getType());
    });
  if (onlyReshapes(op) ||
      isLike<SplitOp, SliceOp, GatherOp, GatherElementsOp, MaxPoolOp,
             GlobalMaxPoolOp, ReduceMaxOp, ReduceMinOp>(op) ||
      isForeign(op,
                {"Compress", "ConcatFromSequence", "DepthToSpace", "GatherND",
                 "Identity", "MaxPool", "ReverseSequence", "SequenceAt",
                 "SequenceErase", "SpaceToDepth", "SplitToSequence", "Switch",
                 "TensorListFromTensor", "TopK"}))
    return {op->getOperand(0)};
  if (isa<ConcatOp>(op) || isForeign(op, {"SequenceConstruct"}))
    return op->getOperands();
  if (isa<WhereOp>(op))
    return op->getOperands().drop_front();
  if (isForeign(op, {"SequenceInsert"}))
    return op->getOperands().take_front(2);
  if (isForeign(op, {"ScatterElements", "ScatterND"}) &&
      op->getNumOperands() == 3) {
    auto parameters = cast<ForeignOp>(op).getParametersAttr();
    auto reduction =
        parameters ? parameters.getAs<StringAttr>("reduction") : nullptr;
    if (!reduction || (reduction != "add" && reduction != "mul"))
      return {op->getOperand(0), op->getOperand(2)};
  }
  return {};
}

bool amp::picksExtremes(Operation *op) {
  return isLike<GlobalMaxPoolOp, MaxPoolOp, ReduceMaxOp, ReduceMinOp>(op) ||
         isForeign(op, {"MaxPool", "TopK"});
}

Value amp::skipReshaping(Value value, bool inOrder) {
  // Without a limit, a long chain with many readers takes quadratic time.
  static constexpr int kMostSteps = 16;
  value = skipCasts(value);
  for (int step = 0; step < kMostSteps; ++step) {
    Operation *op = value.getDefiningOp();
    if (!op || !onlyReshapes(op) || (inOrder && isLike<TransposeOp>(op)))
      break;
    value = skipCasts(op->getOperand(0));
  }
  return value;
}

/// In another dialect, what flows into a value is what shares its type.
static Inflow getInflowOfGroup(Operation *op, Value value) {
  auto described = dyn_cast<PrecisionOpInterface>(op);
  if (!described || !isLike<IfOp, LoopOp>(op))
    return {};
  for (const TypeGroup &group : described.getTypeGroups())
    if (llvm::is_contained(group.definitions, value))
      return {llvm::map_to_vector<2>(group.uses,
                                     [](OpOperand *use) { return use->get(); }),
              isLike<LoopOp>(op) && isa<BlockArgument>(value) &&
                  group.uses.size() > 1};
  return {};
}

Inflow amp::getInflow(Value value) {
  auto argument = dyn_cast<BlockArgument>(value);
  Operation *op =
      argument ? argument.getOwner()->getParentOp() : value.getDefiningOp();
  if (!isa<IfOp, LoopOp, ScanOp>(op))
    return op->getNumRegions() ? getInflowOfGroup(op, value) : Inflow();
  size_t index = argument ? argument.getArgNumber()
                          : cast<OpResult>(value).getResultNumber();
  auto yielded = [&](unsigned region) {
    return op->getRegion(region).front().getTerminator()->getOperands();
  };
  if (isa<IfOp>(op))
    return {{yielded(0)[index], yielded(1)[index]}};

  // A loop's body first takes the iteration and the condition, and first yields
  // the condition.
  bool isLoop = isa<LoopOp>(op);
  OperandRange initial = op->getOperands().drop_front(isLoop ? 2 : 0);
  OperandRange next = yielded(0).drop_front(isLoop ? 1 : 0);
  if (isLoop && argument && index < 2)
    return {};
  index -= isLoop && argument ? 2 : 0;
  size_t states =
      initial.size() - (isLoop ? 0 : cast<ScanOp>(op).getNumScanInputs());
  if (index < states)
    return {{initial[index], next[index]}, /*isCarried=*/bool(argument)};
  return {{argument ? initial[index] : next[index]}};
}

ElementsAttr amp::getConstantOrDefault(Value value) {
  return isa<BlockArgument>(value) ? dyn_cast_if_present<ElementsAttr>(
                                         getArgumentAttr(value, kDefaultAttr))
                                   : getAnyConstant(value);
}
