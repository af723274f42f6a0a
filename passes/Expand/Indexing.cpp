// Ops that select or mask elements by their position.
#include "Expander.h"

using namespace mlir;

namespace amp::expansion {

Values expandGatherNd(Expander &e) {
  ArrayRef<int64_t> data = e.shape(0), indices = e.shape(1);
  int64_t batch = e.getInt("batch_dims");
  if (batch < 0 || batch >= e.rank(1) || indices.back() > e.rank(0) - batch ||
      data.take_front(batch) != indices.take_front(batch))
    return e.fail("it cannot index {0} with {1}", e.operand(0).getType(),
                  e.operand(1).getType());
  ArrayRef<int64_t> indexed = data.slice(batch, indices.back());
  ArrayRef<int64_t> rest = data.drop_front(batch + indices.back());
  int64_t batches = countElements(data.take_front(batch));
  int64_t picks = countElements(indices.drop_front(batch).drop_back());
  Value tuples = e.reshape(e.operand(1), {batches, picks, indices.back()});
  Value rows = e.make("expand", {e.iota(batches, 1, countElements(indexed)),
                                 e.ints({batches, picks})});
  // Looking a position up in a table of offsets also counts a negative one from
  // the end, and checks it.
  for (int64_t i = 0; i < indices.back(); ++i) {
    Value offsets =
        e.iota(indexed[i], 0, countElements(indexed.drop_front(i + 1)));
    rows = e.add(rows, e.make("gather", {offsets, e.pick(tuples, 2, i)}));
  }
  Value table =
      e.reshape(e.operand(0), join({batches * countElements(indexed), rest}));
  return {e.reshape(e.make("gather", {table, rows}),
                    join({indices.drop_back(), rest}))};
}

/// Each element's column less its row, in the first operand's matrices.
static Value getDiagonals(Expander &e) {
  ArrayRef<int64_t> matrix = e.shape(0).take_back(2);
  return e.sub(e.iota(matrix[1]), e.iota(matrix[0], 1));
}

Values expandTrilu(Expander &e) {
  if (e.rank(0) < 2)
    return e.fail("it needs a matrix");
  Value diagonal = e.has(1)
                       ? e.cast(e.reshape(e.operand(1), {}), e.b.getI64Type())
                       : e.integer(0);
  Value kept = e.compare(e.getInt("upper", 1) ? "greater_equal" : "less_equal",
                         getDiagonals(e), diagonal);
  return {e.where(kept, e.operand(0), e.number(0, e.operand(0)))};
}

Values expandEyeLike(Expander &e) {
  if (e.rank(0) != 2)
    return e.fail("it needs a matrix");
  return {e.compare("equal", getDiagonals(e), e.integer(e.getInt("k")))};
}

Values expandOneHot(Expander &e) {
  int64_t rank = e.rank(0) + 1;
  std::optional<int64_t> axis = e.checkAxis(e.getInt("axis", -1), rank);
  Sizes depth = e.readInts(1);
  if (!axis)
    return {};
  if (depth.size() != 1 || depth[0] < 0 || countElements(e.shape(2)) != 2)
    return e.fail("it needs one depth and two values");
  Value indices = e.make(
      "unsqueeze", {e.cast(e.operand(0), e.b.getI64Type()), e.ints(*axis)});
  indices = e.where(e.compare("less", indices, e.integer(0)),
                    e.add(indices, e.integer(depth[0])), indices);
  Value hot = e.compare("equal", indices, e.iota(depth[0], rank - 1 - *axis));
  Value values = e.reshape(e.operand(2), 2);
  return {e.where(hot, e.pick(values, 0, 1), e.pick(values, 0, 0))};
}

Values expandHardmax(Expander &e) {
  // Before opset 13 the later axes belong to the row too.
  bool flattens = e.op.getVersion().value_or(13) < 13;
  std::optional<int64_t> axis =
      e.checkAxis(e.getInt("axis", flattens ? 1 : -1), e.rank(0));
  if (!axis)
    return {};
  ArrayRef<int64_t> shape = e.shape(0);
  if (countElements(shape) == 0)
    return {e.operand(0)};
  int64_t length =
      flattens ? countElements(shape.drop_front(*axis)) : shape[*axis];
  Value rows = e.reshape(e.operand(0),
                         {countElements(shape.take_front(*axis)), length, -1});
  Value best = e.make("arg_max", rows, e.intAttr("axis", 1), e.b.getI64Type());
  return {e.reshape(e.compare("equal", best, e.iota(length, 1)), shape)};
}

Values expandReverseSequence(Expander &e) {
  int64_t time = e.getInt("time_axis"), batch = e.getInt("batch_axis", 1);
  if (e.rank(0) < 2 || (time != 0 && time != 1) || batch != 1 - time)
    return e.fail("its time and batch must be its input's first two axes");
  ArrayRef<int64_t> shape = e.shape(0);
  Value steps = e.iota(shape[time], e.rank(0) - 1 - time);
  Value lengths =
      e.reshape(e.cast(e.operand(1), e.b.getI64Type()),
                join({shape[batch], Sizes(e.rank(0) - 1 - batch, 1)}));
  Value sources = e.where(e.compare("less", steps, lengths),
                          e.sub(e.sub(lengths, e.integer(1)), steps), steps);
  return {e.make("gather_elements",
                 {e.operand(0), e.make("expand", {sources, e.ints(shape)})},
                 e.intAttr("axis", time))};
}

/// Each place in the cache takes the update that lands on it, if one does.
Values expandTensorScatter(Expander &e) {
  std::optional<int64_t> axis = e.checkAxis(e.getInt("axis", -2), e.rank(0));
  if (!axis)
    return {};
  Sizes shape = e.shape(0), wanted = shape;
  int64_t length = e.rank(1) == e.rank(0) ? e.shape(1)[*axis] : 0;
  wanted[*axis] = length;
  if (*axis == 0 || e.shape(1) != ArrayRef(wanted) || length > shape[*axis])
    return e.fail("it cannot write {0} into {1} along axis {2}",
                  e.operand(1).getType(), e.operand(0).getType(), *axis);
  if (length == 0)
    return {e.operand(0)};
  bool wraps = e.getString("mode") == "circular";
  Value sources = e.iota(shape[*axis], e.rank(0) - 1 - *axis);
  if (e.has(2)) {
    // Looking a start up among those that fit checks it.
    Value starts = wraps ? e.operand(2)
                         : e.make("gather", {e.iota(shape[*axis] - length + 1),
                                             e.operand(2)});
    sources = e.sub(
        sources, e.reshape(starts, join({shape[0], Sizes(e.rank(0) - 1, 1)})));
  }
  sources = e.make("mod", {sources, e.integer(shape[*axis])});
  Value written = e.compare("less", sources, e.integer(length));
  sources = e.make("expand",
                   {e.where(written, sources, e.integer(0)), e.ints(shape)});
  return {e.where(written,
                  e.make("gather_elements", {e.operand(1), sources},
                         e.intAttr("axis", *axis)),
                  e.operand(0))};
}

} // namespace amp::expansion
