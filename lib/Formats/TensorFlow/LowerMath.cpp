// Pointwise ops and reductions.

#include "../Formulas.h"
#include "Lowering.h"

using namespace mlir;

namespace amp::tf {

/// `combine` of the two inputs, but 0 wherever input `gate` is. The other is 1
/// there, so that nothing in between is infinite.
static Lowerer
gateByZero(unsigned gate, unsigned replaced,
           const std::function<Value(Lowering &, Term, Term)> &combine) {
  return [=](Lowering &n) -> Values {
    Value isZero = n.compare("equal", n.in(gate), n.number(0));
    SmallVector<Term> operands = n.ins();
    operands[replaced] = n.where(isZero, n.number(1), operands[replaced]);
    Value result = combine(n, operands[0], operands[1]);
    return {n.where(isZero, n.number(0), result)};
  };
}

static Values lowerFloorDiv(Lowering &n) {
  if (n.getOutput().isFloat())
    return {n.make("floor", n.make("div", n.ins()))};
  return {formulas::floorDivide(n, n.in(0), n.in(1))};
}

static Values lowerBiasAdd(Lowering &n) {
  if (n.isChannelsLast())
    return {n.make("add", n.ins(), n.strict())};
  if (n.rank(0).value_or(0) < 2)
    return {};
  Ints sizes(*n.rank(0) - 1, 1);
  sizes[0] = -1;
  return {n.make("add", {n.in(0), n.reshape(n.in(1), n.ints(sizes))})};
}

/// A vector of conditions picks whole rows.
static Values lowerSelect(Lowering &n) {
  Term condition = n.in(0);
  if (int64_t rank = n.rank(1).value_or(n.rank(2).value_or(0));
      n.rank(0) == 1 && rank > 1)
    condition =
        n.unsqueeze(condition, llvm::to_vector(llvm::seq<int64_t>(1, rank)));
  return {n.where(condition, n.in(1), n.in(2))};
}

static Value reduce(Lowering &n, StringRef name, Term input) {
  return n.lead(n.make(name, {input, n.in(1)},
                       {n.intAttr("keepdims", n.getFlag("keep_dims")),
                        n.intAttr("noop_with_empty_axes", 1)}));
}

static void addPointwise(Lowerers &all) {
  static constexpr std::pair<StringRef, StringRef> kSame[] = {
      {"Abs", "abs"},
      {"Add", "add"},

      {"AddV2", "add"},
      {"Ceil", "ceil"},
      {"Cos", "cos"},
      {"Div", "div"},
      {"Elu", "elu"},
      {"Equal", "equal"},
      {"Erf", "erf"},
      {"Exp", "exp"},
      {"Floor", "floor"},
      {"Greater", "greater"},
      {"GreaterEqual", "greater_equal"},
      {"Inv", "reciprocal"},
      {"IsInf", "is_inf"},
      {"IsNan", "is_nan"},
      {"Less", "less"},
      {"LessEqual", "less_equal"},
      {"Log", "log"},
      {"LogSoftmax", "log_softmax"},
      {"LogicalAnd", "and"},
      {"LogicalNot", "not"},
      {"LogicalOr", "or"},
      {"Maximum", "max"},
      {"Minimum", "min"},
      {"Mul", "mul"},
      {"Neg", "neg"},
      {"Pow", "pow"},
      {"RealDiv", "div"},
      {"Reciprocal", "reciprocal"},
      {"Relu", "relu"},
      {"Rint", "round"},
      {"Round", "round"},
      {"SelectV2", "where"},
      {"Sigmoid", "sigmoid"},
      {"Sign", "sign"},
      {"Sin", "sin"},
      {"Softmax", "softmax"},
      {"Softplus", "softplus"},
      {"Softsign", "softsign"},
      {"Sqrt", "sqrt"},
      {"Sub", "sub"},
      {"Tanh", "tanh"}};
  for (auto [op, name] : kSame)
    all[op] = [name](Lowering &n) -> Values {
      return {n.make(name, n.ins(), {}, n.getOutput())};
    };
  for (StringRef op : {"Acos", "Acosh", "Asin", "Asinh", "Atan", "Atanh",
                       "Cosh", "Selu", "Sinh", "Tan"})
    all[op] = [op](Lowering &n) -> Values { return {n.makeOnnx(op, n.in(0))}; };
  // Its bounds may be tensors, which a clip's may not.
  all["ClipByValue"] = [](Lowering &n) -> Values {
    return {n.make("max", {n.make("min", {n.in(0), n.in(2)}), n.in(1)})};
  };
  all["AddN"] = [](Lowering &n) -> Values {
    return {n.make("sum", n.ins(), n.strict())};
  };
  all["TruncateDiv"] = [](Lowering &n) {
    return n.getOutput().isFloat() ? Values() : Values{n.make("div", n.ins())};
  };
  all["BiasAdd"] = lowerBiasAdd;
  all["Select"] = lowerSelect;
  all["FloorDiv"] = lowerFloorDiv;
  all["FloorMod"] = [](Lowering &n) -> Values {
    return {formulas::floorMod(n, n.in(0), n.in(1))};
  };
  all["Log1p"] = [](Lowering &n) -> Values {
    return {formulas::log1p(n, n.in(0))};
  };
  all["Expm1"] = [](Lowering &n) -> Values {
    return {formulas::expm1(n, n.in(0))};
  };
  all["Mod"] = all["TruncateMod"] = [](Lowering &n) -> Values {
    return {n.make("mod", n.ins(), n.intAttr("fmod", 1))};
  };
  all["LeakyRelu"] = [](Lowering &n) -> Values {
    return {n.make("leaky_relu", n.in(0),
                   n.realAttr("alpha", n.getReal("alpha", 0.2F)))};
  };
  all["Relu6"] = [](Lowering &n) -> Values {
    return {n.make("clip", {n.in(0), n.number(0), n.number(6)})};
  };
  all["Square"] = [](Lowering &n) -> Values {
    return {n.make("mul", {n.in(0), n.in(0)})};
  };
  all["Rsqrt"] = [](Lowering &n) -> Values {
    return {n.make("reciprocal", n.make("sqrt", n.in(0)))};
  };
  all["Erfc"] = [](Lowering &n) -> Values {
    return {n.make("sub", {n.number(1), n.lead(n.make("erf", n.in(0)))})};
  };
  all["SquaredDifference"] = [](Lowering &n) -> Values {
    Value difference = n.make("sub", n.ins());
    return {n.make("mul", {difference, difference})};
  };
  all["NotEqual"] = [](Lowering &n) -> Values {
    return {n.make("not", n.lead(n.compare("equal", n.in(0), n.in(1))))};
  };
  all["IsFinite"] = [](Lowering &n) -> Values {
    Value isNan = n.lead(n.make("is_nan", n.in(0), {}, n.getOutput()));
    return {n.make("not", n.make("or", {isNan, n.make("is_inf", n.in(0), {},
                                                      n.getOutput())}))};
  };
  auto divide = [](Lowering &n, Term x, Term y) {
    return n.lead(n.make("div", {x, y}));
  };
  all["DivNoNan"] = gateByZero(1, 1, divide);
  all["Xdivy"] = gateByZero(0, 1, divide);
  all["MulNoNan"] = gateByZero(1, 0, [](Lowering &n, Term x, Term y) {
    return n.lead(n.make("mul", {x, y}));
  });
  all["Xlogy"] = gateByZero(0, 1, [](Lowering &n, Term x, Term y) {
    return n.make("mul", {x, n.lead(n.make("log", y))});
  });
}

void addMathLowerers(Lowerers &all) {
  addPointwise(all);
  for (StringRef op : {"Max", "Mean", "Min", "Prod", "Sum"})
    all[op] = [op](Lowering &n) -> Values {
      return {reduce(n, "reduce_" + op.lower(), n.in(0))};
    };
  all["All"] = all["Any"] = [](Lowering &n) -> Values {
    // Counting what breaks the rule is right for no elements too.
    bool isAll = n.node.op() == "All";
    Term exceptions = n.toIndex(isAll ? n.make("not", n.in(0)) : n.in(0));
    return {n.compare(isAll ? "equal" : "greater",
                      reduce(n, "reduce_sum", exceptions), n.integer(0))};
  };
  all["ArgMax"] = all["ArgMin"] = [](Lowering &n) -> Values {
    std::optional<int64_t> axis = n.readInt(1);
    if (!axis)
      return {};
    Value found =
        n.lead(n.make(n.node.op() == "ArgMax" ? "arg_max" : "arg_min", n.in(0),
                      {n.intAttr("axis", *axis), n.intAttr("keepdims", 0)},
                      n.b.getI64Type()));
    return {n.convert(found, n.getOutput()).value};
  };
  all["L2Loss"] = [](Lowering &n) -> Values {
    return {n.make("mul", {n.lead(n.make("reduce_sum_square", n.in(0),
                                         n.intAttr("keepdims", 0))),
                           n.number(0.5)})};
  };
  all["Cumsum"] = all["Cumprod"] = [](Lowering &n) -> Values {
    return {
        formulas::accumulate(n, n.node.op() == "Cumsum", n.in(0), n.in(1),
                             {n.intAttr("exclusive", n.getFlag("exclusive")),
                              n.intAttr("reverse", n.getFlag("reverse"))})};
  };
}

} // namespace amp::tf
