// Ops that reduce, scan or rank along axes.

#include "../Formulas.h"
#include "Lowering.h"

using namespace mlir;

namespace amp::torch {

/// With no `dim`, or an empty one, it reduces all axes.
static Value reduce(Lowering &n, StringRef name, Term x,
                    std::optional<bool> keeps = {}) {
  Ints axes = n.rank() ? n.getInts("dim") : Ints();
  for (int64_t &axis : axes)
    axis = Lowering::wrap(axis, n.rank());
  SmallVector<Term> operands = {x};
  if (!axes.empty())
    operands.push_back(n.ints(axes));
  return n.lead(
      n.make(name, operands,
             n.intAttr("keepdims", keeps.value_or(n.getFlag("keepdim")))));
}

static Value findExtreme(Lowering &n, StringRef name, Term x) {
  if (n.has("dim"))
    return n.make(name, x,
                  {n.intAttr("axis", n.getAxis("dim")),
                   n.intAttr("keepdims", n.getFlag("keepdim"))},
                  n.b.getI64Type());
  require(!n.getFlag("keepdim"));
  return n.make(name, n.reshape(x, n.ints(-1)), n.intAttr("keepdims", 0),
                n.b.getI64Type());
}

static Values lowerExtreme(Lowering &n) {
  std::string which = StringRef(n.node.base).take_back(3).str();
  if (n.has("other"))
    return (*findLowerer(which + "imum"))(n);
  Term x = n.getOutput().isInteger(1) ? n.toIndex(n.self()) : n.self();
  Values results = {
      n.convert(reduce(n, "reduce_" + which, x),
                n.getOutput().isInteger(1) ? n.getOutput() : n.getElement(x))
          .value};
  if (n.isRead(1))
    results.push_back(findExtreme(n, "arg_" + which, x));
  return results;
}

static Values lowerVariance(Lowering &n) {
  Value centred =
      n.make("sub", {n.self(), reduce(n, "reduce_mean", n.self(), true)});
  Value variance = reduce(n, "reduce_mean", n.make("mul", {centred, centred}));
  Operation *leader = n.leader;
  if (double correction =
          n.getReal("correction", n.getFlag("unbiased", true))) {
    Type index = n.b.getI64Type(), exact = n.b.getF64Type();
    Value terms = n.make("div", {n.make("size", n.self(), {}, index),
                                 n.make("size", variance, {}, index)});
    Term count = n.convert(terms, exact);
    Value freedom =
        n.make("max", {n.make("sub", {count, n.number(correction, exact)}),
                       n.number(0, exact)});
    variance = n.make("mul", {variance, n.to(n.make("div", {count, freedom}),
                                             n.getOutput())});
  }
  Values results = {n.node.base.starts_with("std") ? n.make("sqrt", variance)
                                                   : variance};
  if (n.isRead(1))
    results.push_back(reduce(n, "reduce_mean", n.self()));
  n.leader = leader;
  return results;
}

static Value lowerNorm(Lowering &n) {
  n.node.statesType = n.has("dtype");
  double order = n.getReal(n.has("p") ? "p" : "ord", 2);
  Term x = n.promoteSelf();
  if (order == 1 || order == 2)
    return reduce(n, order == 1 ? "reduce_l1" : "reduce_l2", x);
  require(order != 0);
  x = n.make("abs", x);
  if (std::isinf(order))
    return reduce(n, order > 0 ? "reduce_max" : "reduce_min", x);
  Value sum = reduce(n, "reduce_sum", n.make("pow", {x, n.number(order)}));
  return n.make("pow", {sum, n.number(1 / order)});
}

static Value lowerSoftmax(Lowering &n) {
  require(!n.getFlag("half_to_float"));
  n.node.statesType = n.has("dtype");
  Term x = n.promoteSelf();
  require(n.rank() > 0);
  int64_t axis = n.getInt("dim");
  Value y = n.lead(
      n.make(StringRef(n.node.base).contains("log") ? "log_softmax" : "softmax",
             x, n.intAttr("axis", axis)));
  if (n.node.base != "_safe_softmax")
    return y;
  // A row that is masked whole gives zeros.
  Value greatest = n.make("reduce_max", {x, n.ints(axis)});
  return n.where(n.compare("equal", greatest, n.number(-INFINITY)), n.number(0),
                 y);
}

static Values lowerRanking(Lowering &n) {
  int64_t axis = n.getAxis("dim", -1);
  bool isTop = n.node.base == "topk";
  Term count = isTop ? n.sizes("k") : n.sizeOf(n.self(), axis);
  Operation *op =
      n.makeOnnx("TopK", {n.self(), count},
                 {n.intAttr("axis", axis),
                  n.intAttr("largest", isTop ? n.getFlag("largest", true)
                                             : n.getFlag("descending"))},
                 {n.getElement(n.self()), n.b.getI64Type()})
          .getDefiningOp();
  return op->getResults().drop_front(n.node.base == "argsort");
}

void addReductionLowerers(Lowerers &all) {
  for (auto [op, name] : {std::pair("sum", "reduce_sum"),
                          {"mean", "reduce_mean"},
                          {"prod", "reduce_prod"},
                          {"logsumexp", "reduce_log_sum_exp"}})
    all.add(op, [name](Lowering &n) {
      // Told its type, it widens as it reads, and needs no copy.
      n.node.statesType = n.node.base != "logsumexp";
      return reduce(n, name,
                    n.node.statesType ? n.adapt("self") : n.promoteSelf());
    });
  all.addMany("amax amin max min", lowerExtreme);
  all.add("argmax argmin", [](Lowering &n) {
    return findExtreme(n, n.node.base == "argmax" ? "arg_max" : "arg_min",
                       n.self());
  });
  all.add("all any", [](Lowering &n) {
    require(n.getOutput().isInteger(1));
    // Only here does an empty list mean no axes.
    if (const Argument *axes = n.node.find("dim"); axes && axes->items.empty())
      return n.make("identity", n.promoteSelf());
    // Counting what breaks the rule is right for no elements too.
    bool isAll = n.node.base == "all";
    Term x = n.promoteSelf();
    Value count =
        reduce(n, "reduce_sum", n.toIndex(isAll ? n.make("not", x) : x));
    return n.compare(isAll ? "equal" : "greater", count, n.integer(0));
  });
  all.addMany("std std_mean var var_mean", lowerVariance);
  all.add("linalg_vector_norm norm", lowerNorm);
  all.add("_log_softmax _safe_softmax _softmax log_softmax softmax",
          lowerSoftmax);
  all.addMany("argsort sort topk", lowerRanking);
  all.add("cumsum cumprod", [](Lowering &n) {
    n.node.statesType = n.has("dtype");
    Term x = n.promoteSelf();
    return formulas::accumulate(n, n.node.base == "cumsum", x,
                                n.integer(n.getAxis("dim")));
  });
}

} // namespace amp::torch
