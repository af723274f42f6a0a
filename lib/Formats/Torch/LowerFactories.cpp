// Ops that make, fill or convert tensors.

#include "Lowering.h"

using namespace mlir;

namespace amp::torch {

static Value lowerFull(Lowering &n) {
  StringRef base = n.node.base;
  n.node.statesType = true;
  Value shape = base.ends_with("_like")   ? n.measure(n.self())
                : base == "scalar_tensor" ? n.ints({})
                                          : n.sizes("size");
  Term value = base.contains("full")     ? n.promote("fill_value")
               : base == "scalar_tensor" ? n.promote("s")
                                         : n.number(base.contains("ones"));
  return n.make("expand", {value, shape});
}

/// The result has the first argument's shape and type, and none of its values.
static Value overwrite(Lowering &n, Term value) {
  return n.where(n.number(1, n.b.getI1Type()), value, n.self());
}

static Value spread(Lowering &n, Term count, double start, double step) {
  Term steps = n.to(n.countTo(count), n.getOutput());
  return n.make("add",
                {n.make("mul", {steps, n.number(step)}), n.number(start)});
}

static Value lowerRange(Lowering &n) {
  n.node.statesType = true;
  bool isWhole = llvm::none_of(
      ArrayRef<StringRef>{"start", "end", "step"}, [&](StringRef name) {
        return n.has(name) && n.node.findItem(name)->kind == Item::Kind::Real &&
               n.getReal(name) != std::floor(n.getReal(name));
      });
  if (isWhole) {
    // The end need not fit the result's type, as 256 does not fit a byte.
    Type element = n.getOutput().isFloat() ? n.getOutput() : n.b.getI64Type();
    auto get = [&](StringRef name, double otherwise) {
      return n.has(name) ? n.promote(name, element)
                         : n.number(otherwise, element);
    };
    Value range = n.make(
        "range", {get("start", 0), n.promote("end", element), get("step", 1)});
    return n.convert(n.lead(range), n.getOutput()).value;
  }
  // PyTorch counts the steps in f64.
  double start = n.getReal("start", 0), step = n.getReal("step", 1);
  require(n.getOutput().isFloat());
  return spread(
      n,
      n.number(std::ceil((n.getReal("end") - start) / step), n.b.getI64Type()),
      start, step);
}

/// Each half is counted from its own end, so that both ends are exact.
static Value lowerLinspace(Lowering &n) {
  n.node.statesType = true;
  require(n.getOutput().isFloat());
  int64_t count = n.getEach("steps", 1)[0], later = count / 2;
  double start = n.getReal("start"), end = n.getReal("end"),
         step = (end - start) / std::max(static_cast<double>(count - 1), 1.0);
  Value first = spread(n, n.integer(count - later), start, step);
  if (!later)
    return first;
  Value last = n.sliceAlong(spread(n, n.integer(later), end, -step), 0,
                            n.ints(-1), n.ints(INT64_MIN), n.ints(-1));
  n.lead(first);
  return n.concat({first, last});
}

static Values lowerMeshgrid(Lowering &n) {
  SmallVector<Item *> given = n.node.getTensors();
  require(given.size() == n.node.outputs.size() && !given.empty() &&
          std::ssize(given) <= limits::kRank);
  Ints axes = llvm::to_vector(llvm::seq(std::ssize(given)));
  if (n.getString("indexing") == "xy" && axes.size() > 1)
    std::swap(axes[0], axes[1]);
  Value shape = n.concat(llvm::map_to_vector(axes, [&](int64_t index) -> Term {
    return n.unsqueeze(
        n.make("size", n.in(*given[index]), {}, n.b.getI64Type()), 0);
  }));
  return llvm::map_to_vector(llvm::seq(given.size()), [&](size_t index) {
    Ints sizes(given.size(), 1);
    sizes[axes[index]] = -1;
    return n.make("expand",
                  {n.reshape(n.in(*given[index]), n.ints(sizes)), shape});
  });
}

void addFactoryLowerers(Lowerers &all) {
  all.add("empty empty_like empty_strided full full_like new_empty new_full "
          "new_ones new_zeros "
          "ones ones_like scalar_tensor zeros zeros_like",
          lowerFull);
  all.add("arange", lowerRange);
  all.add("linspace", lowerLinspace);
  all.add("eye", [](Lowering &n) {
    n.node.statesType = true;
    Value isDiagonal =
        n.compare("equal", n.unsqueeze(n.countTo(n.sizes("n")), 1),
                  n.countTo(n.sizes(n.has("m") ? "m" : "n")));
    return n.make("identity", n.to(isDiagonal, n.getOutput()));
  });
  all.addMany("meshgrid", lowerMeshgrid);
  all.add("copy", [](Lowering &n) { return overwrite(n, n.adapt("src")); });
  all.add("fill", [](Lowering &n) { return overwrite(n, n.adapt("value")); });
  all.add("zero", [](Lowering &n) { return overwrite(n, n.number(0)); });
  all.add("_to_copy prims.convert_element_type to type_as", [](Lowering &n) {
    // The type can only be stated in place of `other` if nothing else of it
    // counts.
    require(!n.has("other") || n.stated("other").device == n.stated().device);
    n.node.statesType = true;
    return n.make("identity", n.adapt(n.getFirstName()));
  });
}

} // namespace amp::torch
