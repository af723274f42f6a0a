#include "Formulas.h"

using namespace mlir;
using namespace amp;

Value formulas::log1p(NodeBuilder &n, Term x) {
  Value sum = n.make("add", {x, n.number(1)});
  Value log = n.lead(n.make("log", sum));
  Value lost = n.make("sub", {x, n.make("sub", {sum, n.number(1)})});
  Value isSmall = n.compare("less", n.make("abs", x), n.number(0.25));
  return n.make("add", {log, n.where(isSmall, lost, n.number(0))});
}

Value formulas::expm1(NodeBuilder &n, Term x) {
  Value large = n.make("sub", {n.lead(n.make("exp", x)), n.number(1)});
  Value small =
      n.make("mul", {n.make("tanh", n.make("mul", {x, n.number(0.5)})),
                     n.make("add", {large, n.number(2)})});
  return n.where(n.compare("less", n.make("abs", x), n.number(0.5)), small,
                 large);
}

Value formulas::floorMod(NodeBuilder &n, Term x, Term y) {
  if (!n.getOutput().isFloat())
    return n.make("mod", {x, y});
  Value rest = n.lead(n.make("mod", {x, y}, n.intAttr("fmod", 1)));
  Value differs = n.compare(
      "less", n.make("mul", {n.make("sign", rest), n.make("sign", y)}),
      n.number(0));
  return n.where(differs, n.make("add", {rest, y}), rest);
}

Value formulas::floorDivide(NodeBuilder &n, Term x, Term y) {
  return n.make("div", {n.make("sub", {x, n.make("mod", {x, y})}), y});
}

Value formulas::flip(NodeBuilder &n, Term x, ArrayRef<int64_t> axes) {
  Value back = n.ints(Ints(axes.size(), -1));
  return n.make("slice", {x, back, n.ints(Ints(axes.size(), INT64_MIN)),
                          n.ints(axes), back});
}

Value formulas::accumulate(NodeBuilder &n, bool sums, Term x, Term axis,
                           Attributes parameters) {
  Value result = n.makeOnnx(sums ? "CumSum" : "CumProd", {x, axis}, parameters);
  // CumProd came late, and an op with no version has the newest.
  result.getDefiningOp()->removeAttr("version");
  return result;
}
