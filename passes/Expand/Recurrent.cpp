// RNN, GRU and LSTM. The inputs of all steps take one product, and the state is
// f32 from step to step.
#include "Expander.h"

using namespace mlir;

namespace amp::expansion {
namespace {

/// Beyond this, compiling a plan for each step takes longer than it saves.
constexpr int64_t kMostUnrolledSteps = 256;

enum RecurrentOperand : uint8_t {
  kInput,
  kInputWeights,
  kStateWeights,
  kBias,
  kLengths,
  kInitialState,
  kInitialCell,
  kPeepholes
};

struct GateFunction {
  std::string name;
  float alpha = 0, beta = 0;
};

/// Pairs each activation with its share of the op's alphas and betas.
std::vector<GateFunction> readGateFunctions(Expander &e,
                                            ArrayRef<StringRef> defaults,
                                            int64_t directions) {
  std::vector<GateFunction> all;
  if (auto names = e.get<ArrayAttr>("activations"))
    for (Attribute name : names)
      all.push_back({isa<StringAttr>(name)
                         ? cast<StringAttr>(name).getValue().lower()
                         : ""});
  else
    for (int64_t i = 0; i < directions; ++i)
      for (StringRef name : defaults)
        all.push_back({name.str()});

  auto read = [&](StringRef name) {
    auto list = e.get<DenseF32ArrayAttr>(name);
    return list ? list.asArrayRef() : ArrayRef<float>();
  };
  auto take = [](ArrayRef<float> &list, float otherwise) {
    return list.empty() ? otherwise : list.consume_front();
  };
  ArrayRef<float> alphas = read("activation_alpha");
  ArrayRef<float> betas = read("activation_beta");
  for (auto &[name, alpha, beta] : all) {
    if (name == "hardsigmoid" || name == "affine" || name == "scaledtanh") {
      alpha = take(alphas, name == "hardsigmoid" ? 0.2F : 1);
      beta = take(betas, name == "hardsigmoid" ? 0.5F : name != "affine");
    } else if (name == "leakyrelu" || name == "thresholdedrelu" ||
               name == "elu") {
      alpha = take(alphas, name == "leakyrelu" ? 0.01F : 1);
    }
  }
  return all;
}

/// One direction of the layer.
class Recurrence {
public:
  Recurrence(Expander &e, int64_t direction, ArrayRef<GateFunction> functions)
      : e(e), direction(direction), functions(functions),
        batchFirst(e.getInt("layout") != 0), steps(e.shape(kInput)[batchFirst]),
        batch(e.shape(kInput)[!batchFirst]), size(e.shape(kStateWeights)[2]),
        width(e.shape(kStateWeights)[1]) {}

  /// Every step's output as [steps, 1, batch, size], then the last states as
  /// [1, batch, size].
  Values run(bool backwards) {
    Value input = e.wide(kInput);
    if (batchFirst)
      input = e.transpose(input, {1, 0, 2});
    zero = e.number(0, input);
    Value gates =
        e.make("matmul", {input, e.transpose(own(kInputWeights), {1, 0})});
    stateWeights = e.transpose(own(kStateWeights), {1, 0});
    Value bias = e.has(kBias) ? own(kBias) : fill(2 * width);
    gates = e.add(gates, e.slice(bias, 0, 0, width));
    stateBias = e.slice(bias, 0, width, 2 * width);
    if (e.has(kPeepholes))
      peepholes = own(kPeepholes);

    Values state, inputs = {gates};
    for (unsigned i = 0; i < (e.op.getKind() == "LSTM" ? 2 : 1); ++i)
      state.push_back(
          e.has(kInitialState + i)
              ? e.pick(e.wide(kInitialState + i), batchFirst, direction)
              : fill({batch, size}));
    if (e.has(kLengths))
      inputs.push_back(
          e.compare("less", e.iota(steps, 2),
                    e.reshape(e.cast(e.operand(kLengths), e.b.getI64Type()),
                              {batch, 1})));
    Values last = e.unroll && steps > 0 && steps <= kMostUnrolledSteps
                      ? unrollSteps(state, inputs, backwards)
                      : scanSteps(state, inputs, backwards);
    Values results = {e.reshape(last.pop_back_val(), {steps, 1, batch, size})};
    for (Value each : last)
      results.push_back(e.reshape(each, {1, batch, size}));
    return results;
  }

private:
  Value own(unsigned operand) { return e.pick(e.wide(operand), 0, direction); }
  Value fill(ArrayRef<int64_t> shape) {
    return e.make("expand", {zero, e.ints(shape)});
  }
  Value gate(Value all, int64_t first, int64_t count = 1) {
    return e.slice(all, -1, first * size, (first + count) * size);
  }

  Value activate(size_t which, Value x, bool clips = true) {
    if (double limit = e.getReal("clip", 0); clips && limit > 0)
      x = e.make("clip", {x, e.number(-limit, x), e.number(limit, x)});
    const auto &[name, alpha, beta] = functions[which];
    auto real = [&](StringRef key, float value) {
      return e.b.getNamedAttr(key, e.b.getF32FloatAttr(value));
    };
    if (name == "affine")
      return e.add(e.mul(x, e.number(alpha, x)), e.number(beta, x));
    if (name == "scaledtanh")
      return e.mul(e.make("tanh", e.mul(x, e.number(beta, x))),
                   e.number(alpha, x));
    if (name == "thresholdedrelu")
      return e.where(e.compare("greater", x, e.number(alpha, x)), x, zero);
    if (name == "hardsigmoid")
      return e.make("hard_sigmoid", x,
                    {real("alpha", alpha), real("beta", beta)});
    if (name == "leakyrelu" || name == "elu")
      return e.make(name == "elu" ? "elu" : "leaky_relu", x,
                    real("alpha", alpha));
    if (llvm::is_contained({"relu", "tanh", "sigmoid", "softsign", "softplus"},
                           name))
      return e.make(name, x);
    e.fail("it has the unknown activation '{0}'", name);
    return x;
  }

  /// What `hidden` adds to `count` gates from the `first` on.
  Value feedBack(Value hidden, int64_t first, int64_t count) {
    return e.add(e.make("matmul", {hidden, gate(stateWeights, first, count)}),
                 gate(stateBias, first, count));
  }

  Values stepLstm(Value hidden, Value cell, Value gates) {
    gates = e.add(gates, feedBack(hidden, 0, 4));
    auto open = [&](int64_t which, Value seen) {
      Value x = gate(gates, which);
      return activate(
          0, peepholes ? e.add(x, e.mul(gate(peepholes, which), seen)) : x);
    };
    Value input = open(0, cell);
    Value forget = e.getInt("input_forget") ? e.sub(e.number(1, input), input)
                                            : open(2, cell);
    cell =
        e.add(e.mul(forget, cell), e.mul(input, activate(1, gate(gates, 3))));
    return {e.mul(open(1, cell), activate(2, cell, /*clips=*/false)), cell};
  }

  Values stepGru(Value hidden, Value gates) {
    Value both = activate(0, e.add(gate(gates, 0, 2), feedBack(hidden, 0, 2)));
    Value update = gate(both, 0), reset = gate(both, 1);
    Value recalled = e.getInt("linear_before_reset")
                         ? e.mul(reset, feedBack(hidden, 2, 1))
                         : feedBack(e.mul(reset, hidden), 2, 1);
    Value fresh = activate(1, e.add(gate(gates, 2), recalled));
    return {e.add(e.mul(e.sub(e.number(1, update), update), fresh),
                  e.mul(update, hidden))};
  }

  /// The next state, then the output. Past a sequence's length the state stays
  /// and the output is zero.
  Values step(ArrayRef<Value> state, ArrayRef<Value> inputs) {
    Values next;
    if (e.op.getKind() == "LSTM")
      next = stepLstm(state[0], state[1], inputs[0]);
    else if (e.op.getKind() == "GRU")
      next = stepGru(state[0], inputs[0]);
    else
      next = {activate(0, e.add(inputs[0], feedBack(state[0], 0, 1)))};
    next.push_back(next.front());
    if (inputs.size() > 1)
      for (auto [i, value] : llvm::enumerate(next))
        value = e.where(inputs[1], value, i < state.size() ? state[i] : zero);
    return next;
  }

  Values unrollSteps(Values state, const Values &inputs, bool backwards) {
    Values outputs(steps);
    for (int64_t i = 0; i < steps; ++i) {
      int64_t time = backwards ? steps - 1 - i : i;
      state = step(state, llvm::map_to_vector(inputs, [&](Value input) {
                     return e.pick(input, 0, time);
                   }));
      outputs[time] = state.pop_back_val();
    }
    state.push_back(e.make("concat", outputs, e.intAttr("axis", 0)));
    return state;
  }

  Values scanSteps(const Values &state, const Values &inputs, bool backwards) {
    OperationState scan(e.b.getLoc(), ScanOp::getOperationName());
    scan.addOperands(state);
    scan.addOperands(inputs);
    scan.addAttributes(
        {e.intAttr("num_scan_inputs", std::ssize(inputs)),
         e.intsAttr("scan_input_directions", Sizes(inputs.size(), backwards)),
         e.intsAttr("scan_output_directions", Sizes(1, backwards))});
    {
      OpBuilder::InsertionGuard guard(e.b);
      Block *body = e.b.createBlock(scan.addRegion());
      Values arguments;
      for (Value operand : scan.operands)
        arguments.push_back(body->addArgument(operand.getType(), e.b.getLoc()));
      Values next = step(ArrayRef(arguments).take_front(state.size()),
                         ArrayRef(arguments).drop_front(state.size()));
      llvm::append_range(scan.types, ValueRange(next).getTypes());
      YieldOp::create(e.b, next);
    }
    return e.b.create(scan)->getResults();
  }

  Expander &e;
  int64_t direction;
  ArrayRef<GateFunction> functions;
  bool batchFirst;
  /// `width` is that of all the gates together.
  int64_t steps, batch, size, width;
  Value zero, stateWeights, stateBias, peepholes;
};

} // namespace

Values expandRecurrence(Expander &e) {
  SmallVector<StringRef> defaults = {"tanh"};
  int64_t gates = 1;
  if (e.op.getKind() != "RNN") {
    gates = e.op.getKind() == "GRU" ? 3 : 4;
    defaults.assign(gates - 1, "tanh");
    defaults[0] = "sigmoid";
  }
  StringRef way = e.getString("direction", "forward");
  int64_t directions = way == "bidirectional" ? 2 : 1;
  ArrayRef<int64_t> weights = e.shape(kStateWeights);
  if (e.rank(kInput) != 3 || weights.size() != 3 || weights[0] != directions ||
      weights[1] != gates * weights[2] ||
      e.shape(kInputWeights) !=
          ArrayRef({directions, weights[1], e.shape(kInput)[2]}))
    return e.fail("weights of {0} and {1} do not suit an input of {2}",
                  e.operand(kInputWeights).getType(),
                  e.operand(kStateWeights).getType(),
                  e.operand(kInput).getType());
  std::vector<GateFunction> functions =
      readGateFunctions(e, defaults, directions);
  if (functions.size() < directions * defaults.size())
    return e.fail("it has too few activations");

  Values results;
  for (int64_t i = 0; i < directions; ++i) {
    Values own =
        Recurrence(e, i, ArrayRef(functions).drop_front(i * defaults.size()))
            .run(i == 1 || way == "reverse");
    for (auto [which, earlier] : llvm::enumerate(results))
      own[which] = e.make("concat", {earlier, own[which]},
                          e.intAttr("axis", which == 0));
    results = own;
  }
  if (e.getInt("layout"))
    for (auto [which, result] : llvm::enumerate(results))
      result = e.transpose(result, which ? Sizes{1, 0, 2} : Sizes{2, 0, 1, 3});
  return results;
}

} // namespace amp::expansion
