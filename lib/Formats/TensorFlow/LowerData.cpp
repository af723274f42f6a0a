// Ops that make, measure, join or rearrange tensors.

#include "Lowering.h"
#include "amp/Dialect/Names.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"

using namespace mlir;

namespace amp::tf {

static Value fillLike(Lowering &n, Term sizes, double value) {
  auto scalar = cast<DenseElementsAttr>(
      n.number(value).getDefiningOp<ConstantOp>().getValue());
  n.made.pop_back_val().op->erase();
  return n.make("constant_of_shape", sizes, n.attr("value", scalar),
                n.getOutput());
}

static Values split(Lowering &n, ArrayRef<Term> operands,
                    std::optional<int64_t> axis) {
  if (!axis || n.sites.outputs.empty())
    return {};
  n.leader =
      n.makeOp("split", operands,
               {n.intAttr("axis", *axis), n.attr(kEvenAttr, n.b.getUnitAttr())},
               SmallVector<Type>(n.sites.outputs.size(), n.getOutput()));
  return n.leader->getResults();
}

/// One size may be -1, for the rest.
static Values lowerSplitV(Lowering &n) {
  std::optional<int64_t> axis = n.readInt(2);
  std::optional<Ints> known = n.readInts(1);
  Term sizes = n.toIndex(n.in(1));
  if (axis && (!known || llvm::is_contained(*known, -1))) {
    Value length = n.make("gather", {n.measure(n.in(0)), n.ints(*axis)});
    Value rest =
        n.make("sub", {n.make("sub", {length, n.make("reduce_sum", sizes)}),
                       n.integer(1)});
    sizes = n.where(n.compare("less", sizes, n.integer(0)), rest, sizes);
  }
  return split(n, {n.in(0), sizes}, axis);
}

/// From a pair for each axis, to all the first halves and then all the second.
static Value flattenPairs(Lowering &n, Term pairs) {
  return n.reshape(n.transpose(n.toIndex(pairs), {1, 0}), n.ints(-1));
}

/// Symmetric padding repeats the edge, which reflection does not.
static Values lowerMirrorPad(Lowering &n) {
  if (n.getString("mode") == "REFLECT")
    return {n.make("pad", {n.in(0), flattenPairs(n, n.in(1))},
                   n.textAttr("mode", "reflect"))};
  std::optional<Ints> pads = n.readInts(1);
  if (!pads || pads->size() % 2 || llvm::any_of(*pads, [](int64_t pad) {
        return pad < 0 || pad > INT32_MAX;
      }))
    return {};
  Value x = n.make("identity", n.in(0));
  for (int64_t axis = 0; 2 * axis < std::ssize(*pads); ++axis) {
    auto reverse = [&](int64_t start, int64_t end) {
      return n.make("slice",
                    {x, n.ints(start), n.ints(end), n.ints(axis), n.ints(-1)});
    };
    SmallVector<Term> parts = {x};
    if (int64_t before = (*pads)[2 * axis])
      parts.insert(parts.begin(), reverse(before - 1, INT64_MIN));
    if (int64_t after = (*pads)[2 * axis + 1])
      parts.push_back(reverse(-1, -after - 1));
    x = n.make("concat", parts, n.intAttr("axis", axis));
  }
  return {x};
}

/// Both ops turn [batch, rows, block, ..., rest] into [block, ..., batch, rows,
/// ..., rest], or back.
static Values lowerBlocks(Lowering &n) {
  std::optional<Ints> blocks = n.readInts(1);
  int64_t count = blocks ? std::ssize(*blocks) : 0,
          rank = n.rank(0).value_or(0);
  if (!count || rank <= count || llvm::any_of(*blocks, [](int64_t size) {
        return size < 1 || size > INT16_MAX;
      }))
    return {};
  Ints order;
  for (int64_t i = 0; i < count; ++i)
    order.push_back(2 * i + 2);
  order.push_back(0);
  for (int64_t i = 0; i < count; ++i)
    order.push_back(2 * i + 1);
  llvm::append_range(order, llvm::seq(2 * count + 1, rank + count));

  Value pads = flattenPairs(n, n.in(2)), block = n.ints(*blocks);
  Value axes = n.ints(llvm::to_vector(llvm::seq<int64_t>(1, count + 1)));
  Value volume = n.make("reduce_prod", block), batch = n.measure(n.in(0), 0, 1),
        rest = n.measure(n.in(0), count + 1);
  if (n.node.op() == "BatchToSpaceND") {
    Value rows = n.measure(n.in(0), 1, count + 1);
    batch = n.make("div", {batch, volume});
    Value x =
        n.transpose(n.reshape(n.in(0), n.concat({block, batch, rows, rest})),
                    invertPermutationVector(order));
    x = n.reshape(x, n.concat({batch, n.make("mul", {rows, block}), rest}));
    return {n.make("pad", {x, n.make("neg", pads), {}, axes})};
  }
  Value x = n.make("pad", {n.in(0), pads, {}, axes});
  Value rows = n.make("div", {n.measure(x, 1, count + 1), block});
  SmallVector<Term> sizes = {batch};
  for (int64_t i = 0; i < count; ++i)
    sizes.append({n.slice(rows, i, i + 1), n.ints((*blocks)[i])});
  sizes.push_back(rest);
  x = n.transpose(n.reshape(x, n.concat(sizes)), order);
  return {n.reshape(x, n.concat({n.make("mul", {batch, volume}), rows, rest}))};
}

static Value countTo(Lowering &n, Term limit) {
  return n.make("range", {n.integer(0), limit, n.integer(1)});
}

static Values lowerOneHot(Lowering &n) {
  int64_t axis = n.getInt("axis", -1),
          later = axis < 0 ? 0 : n.rank(0).value_or(-1) - axis;
  if (later < 0)
    return {};
  Ints sizes(later + 1, 1);
  sizes[0] = -1;
  Value classes = n.reshape(countTo(n, n.toIndex(n.in(1))), n.ints(sizes));
  return {n.where(
      n.compare("equal", n.unsqueeze(n.toIndex(n.in(0)), axis), classes),
      n.in(2), n.in(3))};
}

/// A negative count keeps the whole triangle.
static Values lowerBandPart(Lowering &n) {
  auto positions = [&](int64_t axis) {
    return countTo(n, n.make("gather", {n.measure(n.in(0)), n.integer(axis)}));
  };
  Value below = n.make("sub", {n.unsqueeze(positions(-2), 1), positions(-1)});
  auto isWithin = [&](Value distance, unsigned input) {
    Term count = n.toIndex(n.in(input));
    return n.make("or", {n.compare("less", count, n.integer(0)),
                         n.compare("less_equal", distance, count)});
  };
  return {n.where(
      n.make("and", {isWithin(below, 1), isWithin(n.make("neg", below), 2)}),
      n.in(0), n.number(0))};
}

static void addJoinsAndSplits(Lowerers &all) {
  all["ConcatV2"] = [](Lowering &n) -> Values {
    size_t count = n.countInputs() - 1;
    std::optional<int64_t> axis = n.readInt(count);
    return axis && count ? Values{n.make("concat", n.ins(count),
                                         n.intAttr("axis", *axis))}
                         : Values();
  };
  all["Pack"] = [](Lowering &n) -> Values {
    auto parts = llvm::map_to_vector(n.ins(), [&](Term x) {
      return Term(n.unsqueeze(x, n.getInt("axis")));
    });
    return {n.make("concat", parts, n.intAttr("axis", n.getInt("axis")))};
  };
  all["Unpack"] = [](Lowering &n) -> Values {
    return llvm::map_to_vector(
        split(n, n.in(0), n.getInt("axis")), [&](Value part) {
          return n.make("squeeze", {part, n.ints(n.getInt("axis"))});
        });
  };
  all["Split"] = [](Lowering &n) { return split(n, n.in(1), n.readInt(0)); };
  all["SplitV"] = lowerSplitV;
}

void addDataLowerers(Lowerers &all) {
  addJoinsAndSplits(all);
  static constexpr std::pair<StringRef, StringRef> kSame[] = {

      {"CheckNumerics", "identity"},

      {"ExpandDims", "unsqueeze"},
      {"Identity", "identity"},
      {"LoopCond", "identity"},
      {"PlaceholderWithDefault", "identity"},
      {"PreventGradient", "identity"},
      {"Range", "range"},
      {"Shape", "shape"},
      {"Size", "size"},
      {"Snapshot", "identity"},
      {"StopGradient", "identity"},
      {"Tile", "tile"}};
  for (auto [op, name] : kSame)
    all[op] = [name](Lowering &n) -> Values {
      return {n.make(name, n.ins(), {}, n.getOutput())};
    };
  all["BroadcastTo"] = [](Lowering &n) -> Values {
    return {n.make("expand", n.ins(), n.strict())};
  };
  all["BroadcastArgs"] = [](Lowering &n) -> Values {
    Value both =
        n.make("expand", {n.make("expand", {n.integer(0), n.in(0)}), n.in(1)});
    return {n.make("shape", both, {}, n.getOutput())};
  };
  all["EnsureShape"] = [](Lowering &n) -> Values {
    const AttrValue &stated = getAttr(n.node, "shape");
    Type shape = importShape(stated.has_shape() ? &stated.shape() : nullptr,
                             n.getOutput());
    return {
        n.make("identity", n.in(0), n.attr(kStrictAttr, TypeAttr::get(shape)))};
  };
  all["ShapeN"] = [](Lowering &n) -> Values {
    return llvm::map_to_vector(
        n.ins(), [&](Term x) { return n.make("shape", x, {}, n.getOutput()); });
  };
  all["Rank"] = [](Lowering &n) -> Values {
    return {n.make("size", n.lead(n.measure(n.in(0))), {}, n.getOutput())};
  };
  all["Reshape"] = [](Lowering &n) -> Values {
    return {n.reshape(n.in(0), n.in(1))};
  };
  all["Squeeze"] = [](Lowering &n) -> Values {
    Ints axes = n.getInts("squeeze_dims");
    return {axes.empty() ? n.make("squeeze", n.in(0))
                         : n.make("squeeze", {n.in(0), n.ints(axes)})};
  };
  all["Transpose"] = [](Lowering &n) -> Values {
    std::optional<Ints> order = n.readInts(1);
    if (!order)
      return {};
    for (int64_t &axis : *order)
      axis += axis < 0 ? std::ssize(*order) : 0;
    return {n.transpose(n.in(0), *order)};
  };
  all["InvertPermutation"] = [](Lowering &n) -> Values {
    Ints order = n.readInts(0).value_or(Ints{-1});
    if (!std::ranges::is_permutation(
            order, llvm::to_vector(llvm::seq(std::ssize(order)))))
      return {};
    return {n.make("cast", n.ints(invertPermutationVector(order)), {},
                   n.getOutput())};
  };
  all["Fill"] = [](Lowering &n) -> Values {
    return {n.make("expand", {n.in(1), n.in(0)})};
  };
  all["OnesLike"] = all["ZerosLike"] = [](Lowering &n) -> Values {
    return {fillLike(n, n.measure(n.in(0)), n.node.op() == "OnesLike")};
  };
  all["ScatterNd"] = [](Lowering &n) -> Values {
    return {n.makeOnnx("ScatterND",
                       {fillLike(n, n.in(2), 0), n.toIndex(n.in(0)), n.in(1)},
                       n.textAttr("reduction", "add"))};
  };
  all["TensorScatterAdd"] =
      all["TensorScatterUpdate"] = [](Lowering &n) -> Values {
    return {
        n.makeOnnx("ScatterND", {n.in(0), n.toIndex(n.in(1)), n.in(2)},
                   n.textAttr("reduction",
                              n.node.op().ends_with("Add") ? "add" : "none"))};
  };
  all["Pad"] = [](Lowering &n) -> Values {
    return {n.make("pad", {n.in(0), flattenPairs(n, n.in(1))})};
  };
  all["PadV2"] = [](Lowering &n) -> Values {
    return {n.make("pad", {n.in(0), flattenPairs(n, n.in(1)), n.in(2)})};
  };
  all["MirrorPad"] = lowerMirrorPad;
  all["SpaceToBatchND"] = all["BatchToSpaceND"] = lowerBlocks;
  all["OneHot"] = lowerOneHot;
  all["MatrixBandPart"] = lowerBandPart;
}

} // namespace amp::tf
