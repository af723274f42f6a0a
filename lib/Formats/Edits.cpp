#include "amp/Formats/Edits.h"

#include "amp/Dialect/Names.h"
#include "amp/Dialect/Ops.h"

using namespace mlir;
using namespace amp;

/// An op's address can be reused once it is erased, so its number rides on it.
static constexpr StringLiteral kSourceAttr = "amp.source";

/// An op's results, then the arguments of its regions.
static SmallVector<Value> getDefinitions(Operation *op) {
  SmallVector<Value> values(op->getResults());
  for (Region &region : op->getRegions())
    llvm::append_range(values, region.getArguments());
  return values;
}

static ElementsAttr getPayload(Operation *op) {
  auto known = dyn_cast<PrecisionOpInterface>(op);
  return known ? known.getPayload() : nullptr;
}

EditRecorder::EditRecorder(func::FuncOp function, const SourceMap &source)
    : function(function), types(source.values.size()) {
  for (auto [value, id] : source.values)
    types[id] = getElementType(value);
  auto idOf = [&](Value value) {
    return source.values.lookup_or(value, kNoValue);
  };
  llvm::append_range(arguments, llvm::map_range(function.getArguments(), idOf));
  Builder builder(function);
  for (auto [op, id] : source.nodes) {
    nodes.resize(std::max<size_t>(nodes.size(), id + 1));
    nodes[id] = {llvm::map_to_vector<2>(op->getOperands(), idOf),
                 llvm::map_to_vector<2>(getDefinitions(op), idOf),
                 getPayload(op), /*imported=*/true};
    op->setAttr(kSourceAttr, builder.getI64IntegerAttr(id));
  }
}

FailureOr<Edits> EditRecorder::finish() {
  Edits edits;
  edits.valueCount = types.size();
  edits.types.resize(types.size());
  DenseMap<Value, ValueId> ids;
  auto define = [&](ValueRange values, ArrayRef<ValueId> numbers) {
    for (auto [value, id] : llvm::zip(values, numbers)) {
      ids[value] = id;
      if (id == kNoValue)
        continue;
      edits.types[id] = value.getType();
      if (getElementType(value) != types[id])
        edits.retypes.push_back({id, getElementType(value)});
    }
  };
  define(function.getArguments(), arguments);
  for (auto [index, id] : llvm::enumerate(arguments))
    if (auto elements =
            function.getArgAttrOfType<ElementsAttr>(index, kDefaultAttr);
        elements && id != kNoValue && elements.getElementType() != types[id])
      edits.defaults.push_back({id, elements});

  auto visit = [&](Operation *op) -> WalkResult {
    auto mark = cast_if_present<IntegerAttr>(op->removeAttr(kSourceAttr));
    if (mark && !nodes[mark.getInt()].survives) {
      auto id = static_cast<NodeId>(mark.getInt());
      Node &node = nodes[id];
      node.survives = true;
      define(getDefinitions(op), node.definitions);
      if (getPayload(op) != node.payload)
        edits.conversions.push_back({id, getPayload(op)});
      for (auto [use, before] : llvm::zip(op->getOpOperands(), node.operands))
        if (ValueId now = ids.lookup_or(use.get(), kNoValue); now != before)
          edits.rewires.push_back({id, use.getOperandNumber(), now});
    } else if (auto cast = dyn_cast<CastOp>(op)) {
      ValueId input = ids.lookup(cast.getInput());
      edits.casts.push_back({ids[cast] = edits.valueCount++, input,
                             cast.getType().getElementType()});
    } else if (auto constant = dyn_cast<ConstantOp>(op)) {
      edits.constants.push_back({ids[constant] = edits.valueCount++,
                                 constant.getValue(), getNodeName(op)});
    } else if (!isa<NoneOp>(op)) {
      return emitError(op->getLoc()) << "a pass added " << describe(op)
                                     << ", which cannot be patched into the "
                                        "source; write .mlir instead";
    }
    return WalkResult::advance();
  };
  if (function.getBody().walk<WalkOrder::PreOrder>(visit).wasInterrupted())
    return failure();
  for (auto [id, node] : llvm::enumerate(nodes))
    if (node.imported && !node.survives)
      edits.removals.push_back(id);
  return edits;
}
