// Ops that take or replace a part of a tensor.

#include "../Formulas.h"
#include "Lowering.h"
#include "amp/Dialect/Precision.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"

using namespace mlir;

namespace amp::torch {

namespace {
/// NumPy's advanced indexing: a tensor of indices for each of some axes.
struct Indexing {
  Ints axes;
  SmallVector<Term> indices;
  /// Of the indices, once they are broadcast together.
  int64_t rank = 0;

  bool isAdjacent() const {
    return axes.back() - axes.front() + 1 == std::ssize(axes);
  }
  /// The indexed axes, then the others.
  Ints getOrder(int64_t all) const {
    Ints order = axes;
    for (int64_t axis : llvm::seq(all))
      if (!llvm::is_contained(axes, axis))
        order.push_back(axis);
    return order;
  }
};
} // namespace

static Value findNonZero(Lowering &n, Term x) {
  return n.makeOnnx("NonZero", x, {}, n.b.getI64Type());
}

/// A mask stands for the indices of its true elements, on all its axes.
static Indexing readIndexing(Lowering &n) {
  Indexing found;
  int64_t axis = 0;
  for (Item &item : n.list("indices")) {
    if (item.kind == Item::Kind::None) {
      ++axis;
      continue;
    }
    require(item.isTensor() && item.variable->sizes);
    int64_t rank = std::ssize(*item.variable->sizes);
    Type element = item.variable->element;
    if (!element.isInteger(1) && !element.isUnsignedInteger()) {
      found.axes.push_back(axis++);
      found.indices.push_back(n.toIndex(n.in(item)));
      found.rank = std::max(found.rank, rank);
      continue;
    }
    require(rank > 0);
    Value mask =
        n.make("reshape", {n.in(item), n.measure(n.self(), axis, axis + rank)},
               {n.intAttr("allowzero", 1), n.strict()});
    Value positions = findNonZero(n, mask);
    for (int64_t row : llvm::seq(rank)) {
      found.axes.push_back(axis++);
      found.indices.push_back(n.gather(positions, n.integer(row), 0));
    }
    found.rank = std::max<int64_t>(found.rank, 1);
  }
  require(!found.axes.empty() && axis <= n.rank());
  return found;
}

/// The indices, broadcast together and stacked on a last axis.
static Value stackIndices(Lowering &n, const Indexing &indexing) {
  Term all = indexing.indices.front();
  for (Term index : llvm::drop_begin(indexing.indices))
    all = n.make("expand", {all, n.measure(index)});
  Value shape = n.measure(all);
  return n.join(llvm::map_to_vector(indexing.indices,
                                    [&](Term index) -> Term {
                                      return n.unsqueeze(
                                          n.make("expand", {index, shape}), -1);
                                    }),
                -1);
}

/// What adjacent axes give stands in their place, and otherwise in front.
static Value lowerIndex(Lowering &n) {
  Indexing indexing = readIndexing(n);
  if (indexing.axes.size() == 1)
    return n.gather(n.self(), indexing.indices[0], indexing.axes[0]);
  Value x = n.transpose(n.self(), indexing.getOrder(n.rank()));
  Value picked = n.lead(n.makeOnnx("GatherND", {x, stackIndices(n, indexing)}));
  if (!indexing.isAdjacent())
    return picked;
  return n.moveAxes(picked,
                    n.rank() - std::ssize(indexing.axes) + indexing.rank, 0,
                    indexing.axes[0], indexing.rank);
}

static Value lowerIndexPut(Lowering &n) {
  MutableArrayRef<Item> given = n.list("indices");
  bool accumulates = n.getFlag("accumulate");
  if (given.size() == 1 && given[0].isTensor() && given[0].variable->sizes &&
      given[0].variable->element.isInteger(1) && !n.rank("values") &&
      !accumulates) {
    auto later =
        llvm::seq(std::ssize(*given[0].variable->sizes),
                  std::max(n.rank(), std::ssize(*given[0].variable->sizes)));
    Term mask = later.empty()
                    ? n.in(given[0])
                    : n.unsqueeze(n.in(given[0]), llvm::to_vector(later));
    return n.where(mask, n.in("values"), n.self());
  }
  Indexing indexing = readIndexing(n);
  Ints order = indexing.getOrder(n.rank()),
       inverse = invertPermutationVector(order);
  Value x = n.transpose(n.self(), order), indices = stackIndices(n, indexing);
  int64_t count = std::ssize(indexing.axes),
          before = indexing.isAdjacent() ? indexing.axes[0] : 0;
  Value shape =
      n.concat({n.measure(x, count, count + before), n.measure(indices, 0, -1),
                n.measure(x, count + before)});
  Value values =
      n.moveAxes(n.reshape(n.make("expand", {n.in("values"), shape}), shape),
                 n.rank() - count + indexing.rank, before, 0, indexing.rank);
  return n.transpose(
      n.lead(n.makeOnnx("ScatterND", {x, indices, values},
                        n.textAttr("reduction", accumulates ? "add" : "none"))),
      inverse);
}

/// The source may be larger than the indices.
static Value lowerScatter(Lowering &n) {
  StringRef how =
      n.node.base == "scatter_add" ? "add" : n.getString("reduce", "none");
  Value shape = n.measure(n.in("index"));
  Value values =
      n.has("src")
          ? n.make("slice", {n.in("src"), n.ints(Ints(n.rank(), 0)), shape})
          : n.make("expand", {n.promote("value"), shape});
  return n.makeOnnx("ScatterElements",
                    {n.self(), n.toIndex(n.in("index")), values},
                    {n.intAttr("axis", n.getAxis("dim")),
                     n.textAttr("reduction", how == "multiply" ? "mul" : how)});
}

static Value replaceFrom(Lowering &n, int64_t axis, Value start, Term part) {
  Value head = n.sliceAlong(n.self(), axis, n.ints(0), start);
  Value end = n.make("add", {n.sizeOf(head, axis), n.sizeOf(part, axis)});
  return n.join(
      {head, part, n.sliceAlong(n.self(), axis, end, n.ints(INT64_MAX))}, axis);
}

static Value lowerSliceScatter(Lowering &n) {
  int64_t axis = n.getAxis("dim", 0);
  if (n.getInt("step", 1) == 1)
    return replaceFrom(n, axis, n.sizes("start", 0), n.in("src"));
  Value positions =
      n.sliceAlong(n.countTo(n.sizeOf(n.self(), axis)), 0, n.sizes("start", 0),
                   n.sizes("end", INT64_MAX), n.sizes("step"));
  Value result = n.lead(
      n.makeOnnx("ScatterND", {n.moveAxes(n.self(), n.rank(), axis, 0),
                               n.unsqueeze(positions, 1),
                               n.moveAxes(n.in("src"), n.rank(), axis, 0)}));
  return n.moveAxes(result, n.rank(), 0, axis);
}

static Value lowerRoll(Lowering &n) {
  Ints axes = n.getInts("dims");
  bool isFlat = axes.empty();
  Term x = isFlat ? n.reshape(n.self(), n.ints(-1)) : n.self();
  axes.resize(std::max<size_t>(axes.size(), 1));
  require(axes.size() == n.list("shifts").size());
  for (auto [given, shift] : llvm::zip(axes, n.list("shifts"))) {
    int64_t axis = isFlat ? 0 : Lowering::wrap(given, n.rank());
    Value size = n.sizeOf(x, axis);
    x = n.gather(
        x,
        n.make("mod", {n.make("sub", {n.countTo(size), n.sizes(shift)}), size}),
        axis);
  }
  return isFlat ? n.reshape(x, n.measure(n.self())) : x.value;
}

static Value lowerUnfold(Lowering &n) {
  int64_t axis = n.getAxis("dimension"), size = n.getEach("size", 1)[0];
  Value last = n.make("sub", {n.sizeOf(n.self(), axis), n.ints(size - 1)});
  Value starts = n.make(
      "range", {n.integer(0), n.scalar(last), n.scalar(n.sizes("step"))});
  Value windows =
      n.make("add", {n.unsqueeze(starts, 1), n.countTo(n.ints(size))});
  return n.moveAxes(n.lead(n.gather(n.self(), windows, axis)), n.rank() + 1,
                    axis + 1, n.rank());
}

static void addSlices(Lowerers &all) {
  all.add("slice", [](Lowering &n) {
    return n.sliceAlong(n.self(), n.getAxis("dim", 0), n.sizes("start", 0),
                        n.sizes("end", INT64_MAX), n.sizes("step", 1));
  });
  all.add("narrow", [](Lowering &n) {
    int64_t axis = n.getAxis("dim");
    Value rest =
        n.sliceAlong(n.self(), axis, n.sizes("start"), n.ints(INT64_MAX));
    return n.sliceAlong(rest, axis, n.ints(0), n.sizes("length"));
  });
  all.add("select", [](Lowering &n) {
    return n.gather(n.self(), n.promote("index", n.b.getI64Type()),
                    n.getAxis("dim"));
  });
  all.add("flip", [](Lowering &n) {
    Ints axes = n.getInts("dims");
    require(!axes.empty() && n.rank());
    return formulas::flip(n, n.self(), axes);
  });
  all.add("slice_scatter", lowerSliceScatter);
  all.add("select_scatter", [](Lowering &n) {
    int64_t axis = n.getAxis("dim");
    return replaceFrom(n, axis, n.sizes("index"),
                       n.unsqueeze(n.in("src"), axis));
  });
  all.add("roll", lowerRoll);
  all.add("unfold", lowerUnfold);
}

void addIndexingLowerers(Lowerers &all) {
  addSlices(all);
  all.add("_unsafe_index index", lowerIndex);
  all.add("_unsafe_index_put index_put", lowerIndexPut);
  all.add("scatter scatter_add", lowerScatter);
  all.add("embedding", [](Lowering &n) {
    // Its gradient would be sparse, and a cast's is not.
    require(!n.getFlag("sparse"));
    return n.gather(n.in("weight"), n.in("indices"), 0);
  });
  all.add("index_select", [](Lowering &n) {
    return n.gather(n.self(), n.reshape(n.in("index"), n.ints(-1)),
                    n.getAxis("dim"));
  });
  all.add("gather", [](Lowering &n) {
    return n.make("gather_elements", {n.self(), n.in("index")},
                  n.intAttr("axis", n.getAxis("dim")));
  });
  all.add("repeat_interleave", [](Lowering &n) {
    Term x = n.has("dim") ? n.self() : n.reshape(n.self(), n.ints(-1));
    int64_t axis = n.has("dim") ? n.getAxis("dim") : 0;
    Value times = n.sizes("repeats");
    Value positions = n.countTo(n.make("mul", {n.sizeOf(x, axis), times}));
    return n.gather(x, n.make("div", {positions, times}), axis);
  });
  all.add("nonzero", [](Lowering &n) {
    require(n.rank() > 0);
    return n.transpose(n.lead(findNonZero(n, n.self())), {1, 0});
  });
  all.add("one_hot", [](Lowering &n) {
    require(n.getInt("num_classes", -1) > 0);
    return n.toIndex(n.compare("equal", n.unsqueeze(n.self(), -1),
                               n.countTo(n.sizes("num_classes"))));
  });
}

} // namespace amp::torch
