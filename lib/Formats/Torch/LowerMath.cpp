// Ops that work element by element.

#include "../Formulas.h"
#include "Lowering.h"
#include "amp/Dialect/Precision.h"

using namespace mlir;

namespace amp::torch {

/// The type that PyTorch compares two operands in. Floats prevail over
/// integers, and within each kind tensors with axes prevail over scalars.
static Type getCommonType(Lowering &n, const Item &a, const Item &b) {
  auto describe = [&](const Item &item) {
    Type type = item.use.source                ? getElementType(item.use.source)
                : item.kind == Item::Kind::Int ? n.b.getI64Type()
                : item.kind == Item::Kind::Bool ? n.b.getI1Type()
                                                : Type(n.b.getF32Type());
    require(type.isIntOrFloat());
    int kind = type.isFloat() ? 2 : !type.isInteger(1);
    int weight = !item.isTensor() ? 0 : item.variable->sizes == Ints() ? 1 : 2;
    return std::pair(std::pair(kind, weight), type);
  };
  auto [first, x] = describe(a);
  auto [second, y] = describe(b);
  if (first != second || x == y)
    return first > second ? x : y;
  return x.isFloat() ? getWidest(x, y) : n.b.getI64Type();
}

static Value compare(Lowering &n, StringRef name) {
  require(n.node.arguments.size() == 2);
  for (const Argument &argument : n.node.arguments)
    require(n.has(argument.name) && !argument.items.empty());
  Item &a = n.node.arguments[0].items[0], &b = n.node.arguments[1].items[0];
  Type common = getCommonType(n, a, b);
  if (common.isInteger(1))
    common = n.b.getI64Type();
  Value result =
      n.lead(n.compare(name == "not_equal" ? "equal" : name,
                       {n.promote(a, common)}, n.promote(b, common)));
  // In place, the result has the first operand's type.
  require(n.getOutput().isInteger(1));
  return name == "not_equal" ? n.make("not", result) : result;
}

static Term scaleBy(Lowering &n, Term x, StringRef factor) {
  return n.has(factor) && n.node.findItem(factor)->real != 1
             ? n.make("mul", {x, n.promote(factor)})
             : x;
}

/// Booleans add and multiply as `or` and `and` do.
static Value combine(Lowering &n, StringRef name, Term x, Term y) {
  if (n.getOutput().isInteger(1))
    name = name == "add" || name == "max" ? "or" : "and";
  return n.make(name, {x, y});
}

static Value truncate(Lowering &n, Term x) {
  return n.make("mul",
                {n.make("sign", x), n.lead(n.make("floor", n.make("abs", x)))});
}

static Value divide(Lowering &n, Term x, Term y, StringRef rounding) {
  if (!n.getOutput().isFloat())
    return rounding == "floor" ? formulas::floorDivide(n, x, y)
                               : n.make("div", {x, y});
  if (rounding.empty())
    return n.make("div", {x, y});
  Value quotient = n.make("div", {x, y});
  if (rounding != "floor")
    return truncate(n, quotient);
  Value multiple = n.make("sub", {x, formulas::floorMod(n, x, y)});
  Value whole = n.lead(n.make("round", n.make("div", {multiple, y})));
  return n.where(n.compare("equal", y, n.number(0)), quotient, whole);
}

static Term lowerClamp(Lowering &n, StringRef least, StringRef greatest) {
  Term x = n.promoteSelf();
  Term low = n.has(least) ? n.promote(least) : Term(),
       high = n.has(greatest) ? n.promote(greatest) : Term();
  if (n.node.getTensors().size() == 1)
    return n.make("clip", {x, low, high});
  x = low.value ? n.make("max", {x, low}) : x;
  return high.value ? n.make("min", {x, high}) : x;
}

static Value lowerSoftplus(Lowering &n) {
  double beta = n.getReal("beta", 1), threshold = n.getReal("threshold", 20);
  Term x = n.self(),
       scaled = beta == 1 ? x : n.make("mul", {x, n.number(beta)});
  Value y = n.lead(n.make("softplus", scaled));
  y = beta == 1 ? y : n.make("div", {y, n.number(beta)});
  // From 20 on, f32 cannot tell the function from its operand.
  return threshold >= 20
             ? y
             : n.where(n.compare("greater", scaled, n.number(threshold)), x, y);
}

static Value lowerElu(Lowering &n, double alpha, double scale, double rate) {
  Value x =
      rate == 1 ? n.self().value : n.make("mul", {n.self(), n.number(rate)});
  Value y =
      n.lead(n.make("elu", rate == 1 ? n.self() : x,
                    n.realAttr("alpha", static_cast<float>(alpha * rate))));
  require(rate > 0);
  return scale == rate ? y : n.make("mul", {y, n.number(scale / rate)});
}

static void addActivations(Lowerers &all) {
  all.add("gelu", [](Lowering &n) {
    return n.make(
        "gelu", n.self(),
        n.textAttr("approximate", n.getString("approximate", "none")));
  });
  all.add("leaky_relu", [](Lowering &n) {
    auto slope = static_cast<float>(n.getReal("negative_slope", 0.01));
    return n.make("leaky_relu", n.self(), n.realAttr("alpha", slope));
  });
  all.add("silu", [](Lowering &n) {
    return n.make("mul", {n.self(), n.lead(n.make("sigmoid", n.self()))});
  });
  all.add("mish", [](Lowering &n) {
    return n.make("mul",
                  {n.self(), n.make("tanh", n.make("softplus", n.self()))});
  });
  all.add("hardsigmoid", [](Lowering &n) {
    return n.make("hard_sigmoid", n.self(), n.realAttr("alpha", 1.0F / 6));
  });
  all.add("hardtanh relu6", [](Lowering &n) {
    bool isRelu = n.node.base == "relu6";
    return n.make("clip",
                  {n.self(), n.number(n.getReal("min_val", isRelu ? 0 : -1)),
                   n.number(n.getReal("max_val", isRelu ? 6 : 1))});
  });
  all.add("elu", [](Lowering &n) {
    return lowerElu(n, n.getReal("alpha", 1), n.getReal("scale", 1),
                    n.getReal("input_scale", 1));
  });
  all.add("celu", [](Lowering &n) {
    return lowerElu(n, n.getReal("alpha", 1), 1, 1 / n.getReal("alpha", 1));
  });
  all.add("selu", [](Lowering &n) { return n.makeOnnx("Selu", n.self()); });
  all.add("softplus", lowerSoftplus);
  all.add("log_sigmoid", [](Lowering &n) {
    return n.make("neg", n.lead(n.make("softplus", n.make("neg", n.self()))));
  });
  all.add("threshold", [](Lowering &n) {
    return n.where(n.compare("less_equal", n.self(), n.promote("threshold")),
                   n.promote("value"), n.self());
  });
  all.add("prelu _prelu_kernel", [](Lowering &n) {
    Ints sizes(std::max<int64_t>(n.rank() - 1, 0), 1);
    if (!sizes.empty())
      sizes[0] = -1;
    return n.make("prelu",
                  {n.self(), n.node.base == "prelu"
                                 ? n.reshape(n.in("weight"), n.ints(sizes))
                                 : n.in("weight")});
  });
  all.add("glu", [](Lowering &n) {
    Operation *halves = n.makeOp("split", n.self(),
                                 {n.intAttr("axis", n.getAxis("dim", -1)),
                                  n.attr(kEvenAttr, n.b.getUnitAttr())},
                                 {n.getOutput(), n.getOutput()});
    return n.make(
        "mul", {halves->getResult(0), n.make("sigmoid", halves->getResult(1))});
  });
}

static void addUnary(Lowerers &all) {
  for (StringRef name : {"abs", "cos", "erf", "exp", "log", "neg", "reciprocal",
                         "relu", "sigmoid", "sign", "sin", "sqrt", "tanh"})
    all.add(name, [=](Lowering &n) { return n.make(name, n.promoteSelf()); });
  for (StringRef name : {"ceil", "floor", "round"})
    all.add(name, [=](Lowering &n) {
      require(!n.has("decimals"));
      return n.make(n.getOutput().isFloat() ? name : "identity", n.self());
    });
  for (StringRef kind : {"Acos", "Acosh", "Asin", "Asinh", "Atan", "Atanh",
                         "Cosh", "Sinh", "Tan"})
    all.add(kind.lower(),
            [=](Lowering &n) { return n.makeOnnx(kind, n.promoteSelf()); });
  all.add("sgn", [](Lowering &n) { return n.make("sign", n.self()); });
  all.add("hardswish",
          [](Lowering &n) { return n.make("hard_swish", n.self()); });
  all.add("trunc", [](Lowering &n) {
    require(n.getOutput().isFloat());
    return truncate(n, n.self());
  });
  all.add("rsqrt", [](Lowering &n) {
    return n.make("reciprocal", n.make("sqrt", n.promoteSelf()));
  });
  all.add("square", [](Lowering &n) {
    Term x = n.promoteSelf();
    return n.make("mul", {x, x});
  });
  all.add("erfc", [](Lowering &n) {
    return n.make("sub", {n.number(1), n.lead(n.make("erf", n.promoteSelf()))});
  });
  all.add("log2 log10", [](Lowering &n) {
    return n.make("div", {n.lead(n.make("log", n.promoteSelf())),
                          n.number(std::log(n.node.base == "log2" ? 2 : 10))});
  });
  all.add("exp2", [](Lowering &n) {
    return n.make("pow", {n.number(2), n.promoteSelf()});
  });
  all.add("isnan isinf isfinite", [](Lowering &n) {
    require(n.stated().element.isFloat());
    auto test = [&](StringRef name) {
      return n.lead(n.make(name, n.self(), {}, n.b.getI1Type()));
    };
    if (n.node.base != "isfinite")
      return test(n.node.base == "isnan" ? "is_nan" : "is_inf");
    return n.make("not", n.make("or", {test("is_nan"), test("is_inf")}));
  });
  all.add("log1p",
          [](Lowering &n) { return formulas::log1p(n, n.promoteSelf()); });
  all.add("expm1",
          [](Lowering &n) { return formulas::expm1(n, n.promoteSelf()); });
}

static void addLogic(Lowerers &all) {
  static constexpr std::array<std::pair<StringRef, StringRef>, 6> kComparisons =
      {{{"eq", "equal"},
        {"ge", "greater_equal"},
        {"gt", "greater"},
        {"le", "less_equal"},
        {"lt", "less"},
        {"ne", "not_equal"}}};
  for (auto [op, name] : kComparisons)
    all.add((op + " _operator." + op).str(),
            [name](Lowering &n) { return compare(n, name); });
  for (StringRef kind : {"And", "Or", "Xor"})
    all.add(
        llvm::formatv("logical_{0} bitwise_{0} __{0}__", kind.lower()).str(),
        [=](Lowering &n) {
          require(n.getOutput().isInteger() &&
                  (n.getOutput().isInteger(1) ||
                   !n.node.base.starts_with("logical")));
          SmallVector<Term> both = {n.promoteSelf(), n.promote("other")};
          return n.getOutput().isInteger(1)
                     ? n.make(kind.lower(), both)
                     : n.makeOnnx(("Bitwise" + kind).str(), both);
        });
  all.add("logical_not bitwise_not", [](Lowering &n) {
    require(n.getOutput().isInteger(1) || n.node.base == "bitwise_not");
    return n.getOutput().isInteger(1) ? n.make("not", n.promoteSelf())
                                      : n.makeOnnx("BitwiseNot", n.self());
  });
  all.add("where", [](Lowering &n) {
    return n.where(n.convert(n.in("condition"), n.b.getI1Type()),
                   n.promote("self"), n.promote("other"));
  });
  all.add("masked_fill", [](Lowering &n) {
    return n.where(n.convert(n.in("mask"), n.b.getI1Type()), n.promote("value"),
                   n.self());
  });
}

static void addBinary(Lowerers &all) {
  all.add("add sub", [](Lowering &n) {
    Term x = n.promoteSelf(), y = scaleBy(n, n.promote("other"), "alpha");
    return combine(n, n.node.base, x, y);
  });
  all.add("rsub", [](Lowering &n) {
    return n.make("sub",
                  {n.promote("other"), scaleBy(n, n.promoteSelf(), "alpha")});
  });
  for (auto [op, name] : {std::pair("mul multiply", "mul"),
                          {"maximum", "max"},
                          {"minimum", "min"}})
    all.add(op, [name](Lowering &n) {
      Term x = n.promoteSelf();
      return combine(n, name, x, n.promote("other"));
    });
  all.add("div divide true_divide floor_divide", [](Lowering &n) {
    Term x = n.promoteSelf();
    return divide(n, x, n.promote("other"),
                  n.node.base == "floor_divide" ? "floor"
                                                : n.getString("rounding_mode"));
  });
  all.add("remainder", [](Lowering &n) {
    Term x = n.promoteSelf();
    return formulas::floorMod(n, x, n.promote("other"));
  });
  all.add("fmod", [](Lowering &n) {
    return n.make("mod", {n.promoteSelf(), n.promote("other")},
                  n.intAttr("fmod", 1));
  });
  all.add("pow", [](Lowering &n) {
    return n.make("pow", {n.promoteSelf(), n.promote("exponent")});
  });
  all.add("clamp clamp_max clamp_min clip",
          [](Lowering &n) { return lowerClamp(n, "min", "max"); });
  all.add("lerp", [](Lowering &n) {
    Term weight = n.has("weight") && n.node.findItem("weight")->isTensor()
                      ? n.in("weight")
                      : n.promote("weight");
    Value step =
        n.make("mul", {weight, n.make("sub", {n.in("end"), n.self()})});
    return n.make("add", {n.self(), step});
  });
  all.add("addcmul addcdiv", [](Lowering &n) {
    Value term = n.make(n.node.base == "addcmul" ? "mul" : "div",
                        {n.promote("tensor1"), n.promote("tensor2")});
    return n.make("add", {n.promoteSelf(), scaleBy(n, term, "value")});
  });
  all.add("outer", [](Lowering &n) {
    return n.make("mul", {n.unsqueeze(n.promoteSelf(), 1), n.promote("vec2")});
  });
}

void addMathLowerers(Lowerers &all) {
  addUnary(all);
  addActivations(all);
  addLogic(all);
  addBinary(all);
}

} // namespace amp::torch
