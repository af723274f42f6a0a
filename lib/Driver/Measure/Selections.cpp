#include "Measure/Selections.h"

#include "Execute/Call.h"
#include "amp/Analysis/TypeGraph.h"
#include "amp/Dialect/Names.h"
#include "amp/Dialect/Ops.h"
#include "amp/Dialect/Parameters.h"

using namespace mlir;
using namespace amp;
using namespace amp::measure;

SmallVector<Value> measure::getSources(Value value) {
  Operation *op = isa<OpResult>(value) ? value.getDefiningOp()
                                       : value.getParentBlock()->getParentOp();
  if (isa<func::FuncOp>(op))
    return {};
  SmallVector<Value> sources(op->getOperands());
  for (Region &region : op->getRegions())
    for (Block &block : region)
      llvm::append_range(sources, block.back().getOperands());
  return sources;
}

llvm::SetVector<Value> measure::findUpstream(ArrayRef<Value> roots) {
  llvm::SetVector<Value> values(roots.begin(), roots.end());
  for (size_t i = 0; i < values.size(); ++i)
    if (!isa_and_present<ShapeOp, SizeOp>(values[i].getDefiningOp()))
      values.insert_range(getSources(values[i]));
  return values;
}

/// Whether the number of items that the op chooses depends on the data.
static bool choosesCount(Operation *op) {
  return getOpType(op) == "NonZero" || getOpType(op) == "NonMaxSuppression";
}

static bool isSelector(Operation *op) {
  return op && (isa<ArgMaxOp, ArgMinOp>(op) || getOpType(op) == "TopK" ||
                choosesCount(op));
}

/// Whether the op gives whole numbers as floats. A near tie flips those just as
/// it does a comparison.
static bool givesSteps(Operation *op) {
  while (op && getOpType(op) == "Clip")
    op = skipCasts(op->getOperand(0)).getDefiningOp();
  return op && llvm::is_contained({"Floor", "Ceil", "Round"}, getOpType(op));
}

static SmallVector<OpOperand *, 2> findEntries(Operation *selector) {
  SmallVector<OpOperand *, 2> entries;
  llvm::SetVector<Operation *> readers;
  readers.insert(selector);
  for (size_t i = 0; i < readers.size(); ++i)
    for (OpOperand &use : readers[i]->getOpOperands()) {
      Value source = skipCasts(use.get());
      Operation *op = source.getDefiningOp();
      if (isa_and_present<ConstantOp, ConstantOfShapeOp, ShapeOp, SizeOp>(op))
        continue;
      if (toFloatSet(getElementType(source)) && !givesSteps(op))
        entries.push_back(&use);
      else if (op && !isSelector(op))
        readers.insert(op);
    }
  return entries;
}

SmallVector<Operation *, 1> measure::findSelectors(Value value) {
  llvm::SmallSetVector<Operation *, 1> selectors;
  // Each value, and whether only its shape is read.
  llvm::SetVector<llvm::PointerIntPair<Value, 1, bool>> reached;
  reached.insert({value, false});
  for (size_t i = 0; i < reached.size(); ++i) {
    Value next = reached[i].getPointer();
    Operation *op = next.getDefiningOp();
    bool shapeOnly = reached[i].getInt();
    if (isSelector(op) && (!shapeOnly || choosesCount(op)) &&
        !findEntries(op).empty())
      selectors.insert(op);
    for (Value source : getSources(next))
      reached.insert(
          {source, shapeOnly || isa_and_present<ShapeOp, SizeOp>(op)});
  }
  return selectors.takeVector();
}

std::vector<Selection> measure::findSelections(func::FuncOp function) {
  std::vector<Selection> selections;
  function.walk([&](Operation *op) {
    if (!isSelector(op))
      return;
    Selection selection{op, findEntries(op)};
    for (Value operand : op->getOperands())
      llvm::append_range(selection.after, findSelectors(operand));
    // In a loop an op may follow itself, and those that run after it.
    llvm::erase_if(selection.after, [&](Operation *other) {
      return !llvm::is_contained(
          llvm::map_range(selections, std::mem_fn(&Selection::op)), other);
    });
    if (!selection.entries.empty())
      selections.push_back(std::move(selection));
  });
  return selections;
}

static int64_t getTopKAxis(Operation *op, int64_t rank) {
  return (Parameters(op).getInt("axis", -1) + rank) % rank;
}

void measure::imposeChoice(Operation *op, const TensorRef &indices,
                           ArrayRef<TensorRef> operands,
                           MutableArrayRef<TensorRef> results) {
  results.back() = indices;
  if (getOpType(op) == "TopK")
    results.front() = exec::toTensor(exec::gatherElements(
        operands[0], indices, getTopKAxis(op, std::ssize(indices->dims))));
}

/// A hash of each chosen item, sorted.
static std::vector<size_t> listItems(Operation *op, const rt::Tensor &result) {
  rt::Tensor wide = rt::convert(result, rt::DType::I64);
  ArrayRef indices(reinterpret_cast<const int64_t *>(wide.data.data()),
                   wide.data.size() / sizeof(int64_t));
  const rt::Dims &dims = result.dims;
  std::vector<size_t> items;
  if (choosesCount(op) && dims.size() == 2) {
    // An item is a column of NonZero's result, and a row of the other's.
    bool byColumn = getOpType(op) == "NonZero";
    items.resize(dims[byColumn]);
    for (auto [at, index] : llvm::enumerate(indices)) {
      size_t &item = items[byColumn ? at % dims[1] : at / dims[1]];
      item = llvm::hash_combine(item, index);
    }
  } else {
    // An item is an index, and the slice that it was chosen from.
    int64_t count = 1, inner = 1;
    if (getOpType(op) == "TopK") {
      int64_t axis = getTopKAxis(op, std::ssize(dims));
      count = dims[axis];
      inner = rt::elementCount(std::span(dims).subspan(axis + 1));
    }
    for (auto [at, index] : llvm::enumerate(indices))
      items.push_back(
          llvm::hash_combine(at / (count * inner), at % inner, index));
  }
  llvm::sort(items);
  return items;
}

Overlap measure::findOverlap(Operation *op, const rt::Tensor &got,
                             const rt::Tensor &want) {
  std::vector<size_t> a = listItems(op, got), b = listItems(op, want), both;
  std::ranges::set_intersection(a, b, std::back_inserter(both));
  return {static_cast<double>(both.size()),
          static_cast<double>(std::max(a.size(), b.size()))};
}
