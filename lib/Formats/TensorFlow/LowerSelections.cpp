// Ops that take a part of their input.

#include "../Formulas.h"
#include "Lowering.h"

using namespace mlir;

namespace amp::tf {

/// Some elements of a list, each a constant or else read from the input.
static Value
pickBounds(Lowering &n, unsigned input,
           ArrayRef<std::pair<int64_t, std::optional<int64_t>>> picks) {
  std::optional<Ints> known = n.readInts(input);
  auto getValue = [&](auto pick) {
    return pick.second ? *pick.second : (*known)[pick.first];
  };
  if (known)
    return n.ints(llvm::map_to_vector(picks, getValue));
  Term list = n.toIndex(n.in(input));
  return n.concat(llvm::map_to_vector(picks, [&](auto pick) -> Term {
    return pick.second ? n.ints(*pick.second)
                       : n.slice(list, pick.first, pick.first + 1);
  }));
}

/// NumPy's indexing. Axes after an ellipsis count from the end, so the input's
/// rank need not be known.
static Values lowerStridedSlice(Lowering &n) {
  static constexpr int64_t kMostIndices = 32;
  std::optional<Ints> strides = n.readInts(3);
  int64_t count = strides ? std::ssize(*strides) : -1;
  if (count > kMostIndices || n.size(1, 0) != count || n.size(2, 0) != count ||
      n.rank(1) != 1 || n.rank(2) != 1)
    return {};
  auto has = [&](StringRef mask, int64_t index) {
    return (n.getInt(mask) >> index & 1) != 0;
  };
  int64_t ellipsis = 0;
  while (ellipsis < count && !has("ellipsis_mask", ellipsis))
    ++ellipsis;

  SmallVector<std::pair<int64_t, std::optional<int64_t>>> starts, ends;
  SmallVector<std::pair<int64_t, int64_t>> shrinks;
  Ints axes, steps, added;
  auto visit = [&](auto indices, int64_t from, int64_t direction) {
    int64_t axis = from, outputAxis = from;
    for (int64_t i : indices) {
      if (has("new_axis_mask", i)) {
        added.push_back(std::exchange(outputAxis, outputAxis + direction));
        continue;
      }
      int64_t step = (*strides)[i];
      bool fromEdge = has("begin_mask", i), toEdge = has("end_mask", i);
      if (has("shrink_axis_mask", i)) {
        shrinks.emplace_back(i, axis);
      } else {
        outputAxis += direction;
        if (!fromEdge || !toEdge || step != 1) {
          starts.emplace_back(i, fromEdge
                                     ? std::optional<int64_t>(step > 0 ? 0 : -1)
                                     : std::nullopt);
          ends.emplace_back(i, toEdge ? std::optional<int64_t>(
                                            step > 0 ? INT64_MAX : INT64_MIN)
                                      : std::nullopt);
          axes.push_back(axis);
          steps.push_back(step);
        }
      }
      axis += direction;
    }
  };
  visit(llvm::seq(ellipsis), 0, 1);
  visit(llvm::reverse(llvm::seq(std::min(ellipsis + 1, count), count)), -1, -1);

  Term x = n.in(0);
  if (!axes.empty())
    x = n.make("slice", {x, pickBounds(n, 1, starts), pickBounds(n, 2, ends),
                         n.ints(axes), n.ints(steps)});
  // Those nearest the ellipsis go first, which leaves the others' numbers.
  for (auto [index, axis] : llvm::reverse(shrinks))
    x = n.make("gather", {x, n.make("gather", {n.in(1), n.integer(index)})},
               n.intAttr("axis", axis));
  if (!added.empty())
    x = n.unsqueeze(x, added);
  return {x.input ? n.make("identity", x) : x.value};
}

/// A size of -1 takes the rest.
static Values lowerSlice(Lowering &n) {
  Term start = n.toIndex(n.in(1)), size = n.toIndex(n.in(2));
  Value end = n.where(n.compare("less", size, n.integer(0)), n.ints(INT64_MAX),
                      n.make("add", {start, size}));
  return {n.make("slice", {n.in(0), start, end}, n.strict())};
}

static Values lowerReverse(Lowering &n) {
  std::optional<Ints> axes = n.readInts(1);
  if (!axes)
    return {};
  return {formulas::flip(n, n.in(0), *axes)};
}

static Values lowerRoll(Lowering &n) {
  std::optional<Ints> axes = n.readInts(2);
  if (!axes || axes->empty())
    return {};
  Term x = n.in(0);
  Value shifts = n.reshape(n.toIndex(n.in(1)), n.ints(-1));
  for (auto [index, axis] : llvm::enumerate(*axes)) {
    Value length = n.make(
        "max", {n.make("gather", {n.measure(x), n.ints(axis)}), n.integer(1)});
    Value shift =
        n.make("gather", {shifts, n.ints(static_cast<int64_t>(index))});
    Value cut = n.make("sub", {length, n.make("mod", {shift, length})});
    x = n.make("concat",
               {n.make("slice", {x, cut, n.ints(INT64_MAX), n.ints(axis)}),
                n.make("slice", {x, n.ints(0), cut, n.ints(axis)})},
               n.intAttr("axis", axis));
  }
  return {x.value};
}

static Values lowerUnique(Lowering &n) {
  Type index = n.b.getI64Type();
  Value values = n.lead(n.makeOnnx("Unique", n.in(0), n.intAttr("sorted", 0),
                                   {n.getOutput(), index, index}));
  return {values, n.convert(n.leader->getResult(2), n.getOutput(1)).value};
}

static Values gather(Lowering &n, std::optional<int64_t> axis) {
  int64_t batch = n.getInt("batch_dims");
  if (axis && !batch)
    return {n.make("gather", n.ins(2), {n.intAttr("axis", *axis), n.strict()})};
  batch += batch < 0 ? n.rank(1).value_or(0) : 0;
  if (!axis || batch < 0 ||
      (*axis < 0 ? *axis + n.rank(0).value_or(0) : *axis) != batch)
    return {};
  return {n.makeOnnx("GatherND", {n.in(0), n.unsqueeze(n.toIndex(n.in(1)), -1)},
                     n.intAttr("batch_dims", batch))};
}

static Values lowerTopK(Lowering &n) {
  Value values = n.lead(
      n.makeOnnx("TopK", {n.in(0), n.reshape(n.toIndex(n.in(1)), n.ints(1))},
                 {}, {n.getOutput(), n.b.getI64Type()}));
  return {values, n.convert(n.leader->getResult(1), n.getOutput(1)).value};
}

/// Later versions add the scores and the count, and may pad. Soft suppression
/// stays foreign.
static Values lowerSuppression(Lowering &n) {
  bool givesScores = n.countInputs() == 6;
  if (givesScores && n.readReal(5) != 0)
    return {};
  SmallVector<Term> operands = n.ins(5);
  operands[0] = n.unsqueeze(operands[0], 0);
  operands[1] = n.unsqueeze(operands[1], {0, 1});
  operands[2] = n.toIndex(operands[2]);
  Value found =
      n.lead(n.makeOnnx("NonMaxSuppression", operands, {}, n.b.getI64Type()));
  Value kept = n.make("gather", {found, n.integer(2)}, n.intAttr("axis", 1));
  Values results = {n.convert(kept, n.getOutput()).value};
  if (givesScores)
    results.push_back(n.make("gather", {n.in(1), kept}));
  if (n.getFlag("pad_to_max_output_size"))
    for (Value &result : results)
      result = n.make(
          "pad",
          {result, n.concat({n.ints(0),
                             n.make("sub", {operands[2], n.measure(kept)})})});
  if (n.sites.outputs.size() > 1)
    results.push_back(n.make("size", kept, {}, n.getOutput()));
  return results;
}

void addSelectionLowerers(Lowerers &all) {
  all["StridedSlice"] = lowerStridedSlice;
  all["Slice"] = lowerSlice;
  all["ReverseV2"] = lowerReverse;
  all["TopKV2"] = lowerTopK;
  for (StringRef version : {"V2", "V3", "V4", "V5"})
    all[("NonMaxSuppression" + version).str()] = lowerSuppression;
  all["GatherV2"] = [](Lowering &n) { return gather(n, n.readInt(2)); };
  // It only gets here if the variable's value is known.
  all["ResourceGather"] = [](Lowering &n) {
    return gather(n, n.getInt("batch_dims"));
  };
  all["Gather"] = [](Lowering &n) { return gather(n, 0); };
  all["Roll"] = lowerRoll;
  all["Unique"] = lowerUnique;
  all["GatherNd"] = all["ResourceGatherNd"] = [](Lowering &n) -> Values {
    return {n.makeOnnx("GatherND", {n.in(0), n.toIndex(n.in(1))})};
  };
  all["Where"] = [](Lowering &n) -> Values {
    return {n.transpose(
        n.lead(n.makeOnnx("NonZero", n.in(0), {}, n.getOutput())), {1, 0})};
  };
}

} // namespace amp::tf
