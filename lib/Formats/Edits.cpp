#include "amp/Formats/Edits.h"

#include "amp/Dialect/Names.h"
#include "amp/Dialect/Ops.h"

using namespace mlir;
using namespace amp;

/// An op's address can be reused once it is erased. Passes make and erase
/// casts, so a cast's number rides on it. Other ops go by their address, kind
/// and location, since an attribute for each is slow.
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
  for (NodeId id : llvm::make_second_range(source.nodes))
    nodes.resize(std::max<size_t>(nodes.size(), id + 1));
  unmarked.reserve(nodes.size());
  function.walk([&](Operation *op) {
    auto found = source.nodes.find(op);
    if (found == source.nodes.end())
      return;
    NodeId id = found->second;
    nodes[id] = {llvm::map_to_vector<2>(op->getOperands(), idOf),
                 llvm::map_to_vector<2>(getDefinitions(op), idOf),
                 getPayload(op),
                 op->getLoc(),
                 op->getName().getTypeID(),
                 /*imported=*/true};
    if (isa<CastOp>(op))
      op->setAttr(kSourceAttr, builder.getI64IntegerAttr(id));
    else
      unmarked[op] = id;
  });
}

std::optional<NodeId> EditRecorder::identify(Operation *op) {
  if (isa<CastOp>(op)) {
    auto mark = cast_if_present<IntegerAttr>(op->removeAttr(kSourceAttr));
    return mark ? std::optional<NodeId>(mark.getInt()) : std::nullopt;
  }
  auto found = unmarked.find(op);
  if (found == unmarked.end() ||
      nodes[found->second].kind != op->getName().getTypeID() ||
      nodes[found->second].location != LocationAttr(op->getLoc()))
    return std::nullopt;
  return found->second;
}

FailureOr<Edits> EditRecorder::finish() {
  Edits edits;
  edits.valueCount = types.size();
  edits.types.resize(types.size());
  DenseMap<const void *, ValueId> numbered(types.size());
  auto idOf = [&](Value value) -> ValueId & {
    return numbered.try_emplace(value.getAsOpaquePointer(), kNoValue)
        .first->second;
  };
  auto define = [&](ValueRange values, ArrayRef<ValueId> numbers) {
    for (auto [value, id] : llvm::zip(values, numbers)) {
      idOf(value) = id;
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
    if (std::optional<NodeId> known = identify(op);
        known && !nodes[*known].survives) {
      NodeId id = *known;
      Node &node = nodes[id];
      node.survives = true;
      define(getDefinitions(op), node.definitions);
      if (getPayload(op) != node.payload)
        edits.conversions.push_back({id, getPayload(op)});
      for (auto [use, before] : llvm::zip(op->getOpOperands(), node.operands))
        if (ValueId now = idOf(use.get()); now != before)
          edits.rewires.push_back({id, use.getOperandNumber(), now});
    } else if (auto cast = dyn_cast<CastOp>(op)) {
      ValueId input = idOf(cast.getInput());
      edits.casts.push_back({idOf(cast) = edits.valueCount++, input,
                             cast.getType().getElementType()});
    } else if (auto constant = dyn_cast<ConstantOp>(op)) {
      edits.constants.push_back({idOf(constant) = edits.valueCount++,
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
