// LSTM, GRU and RNN, as one ONNX operator for each layer.

#include "Lowering.h"

using namespace mlir;

namespace amp::torch {

/// Gives the gates ONNX's order.
static Value reorder(Lowering &n, Item &weight, ArrayRef<int64_t> gates) {
  Term given = n.in(weight);
  Value byGate = n.reshape(given, n.ints({std::ssize(gates), -1}));
  return n.reshape(n.gather(byGate, n.ints(gates), 0), n.measure(given));
}

/// Each direction of each layer has two matrices, and then perhaps two biases.
static SmallVector<Term> stackWeights(Lowering &n, MutableArrayRef<Item> layer,
                                      int64_t directions,
                                      ArrayRef<int64_t> gates) {
  size_t each = layer.size() / directions;
  std::array<SmallVector<Term>, 3> parts;
  for (; !layer.empty(); layer = layer.drop_front(each)) {
    for (size_t matrix : {0, 1})
      parts[matrix].push_back(n.unsqueeze(reorder(n, layer[matrix], gates), 0));
    if (each == 4)
      parts[2].push_back(n.unsqueeze(
          n.concat({reorder(n, layer[2], gates), reorder(n, layer[3], gates)}),
          0));
  }
  return {n.concat(parts[0]), n.concat(parts[1]),
          each == 4 ? n.concat(parts[2]) : Value()};
}

static Values lowerRecurrence(Lowering &n) {
  bool isLstm = n.node.base == "lstm", isGru = n.node.base == "gru";
  int64_t layers = n.getEach("num_layers", 1)[0],
          directions = n.getFlag("bidirectional") ? 2 : 1,
          each = directions * (n.getFlag("has_biases") ? 4 : 2);
  MutableArrayRef<Item> weights = n.list("params"), states = n.list("hx");
  require(n.node.overload == "input" && layers > 0 &&
          std::ssize(weights) == layers * each &&
          states.size() == (isLstm ? 2 : 1) && weights[1].isTensor() &&
          (!n.getFlag("train") || n.getReal("dropout") == 0));
  Ints sizes = weights[1].variable->sizes.value_or(Ints());
  require(sizes.size() == 2 && sizes[1] > 0);
  SmallVector<NamedAttribute> parameters = {
      n.intAttr("hidden_size", sizes[1]),
      n.textAttr("direction", directions == 2 ? "bidirectional" : "forward")};
  if (isGru)
    parameters.push_back(n.intAttr("linear_before_reset", 1));
  if (n.node.base == "rnn_relu")
    parameters.push_back(n.attr(
        "activations",
        n.b.getStrArrayAttr(SmallVector<StringRef>(directions, "Relu"))));

  bool isBatchFirst = n.getFlag("batch_first");
  Term x = isBatchFirst ? n.transpose(n.self(), {1, 0, 2}) : n.self();
  SmallVector<SmallVector<Term>> finals(states.size());
  for (int64_t layer : llvm::seq(layers)) {
    SmallVector<Term> operands = {x};
    operands.append(stackWeights(n, weights.slice(layer * each, each),
                                 directions,
                                 isLstm  ? Ints{0, 3, 1, 2}
                                 : isGru ? Ints{1, 0, 2}
                                         : Ints{0}));
    operands.emplace_back();
    for (Item &state : states)
      operands.push_back(
          n.slice(n.in(state), layer * directions, (layer + 1) * directions));
    Value steps =
        n.lead(n.makeOnnx(isLstm  ? "LSTM"
                          : isGru ? "GRU"
                                  : "RNN",
                          operands, parameters,
                          SmallVector<Type>(states.size() + 1, n.getOutput())));
    for (auto [all, state] :
         llvm::zip(finals, n.leader->getResults().drop_front()))
      all.push_back(state);
    x = n.make("reshape",
               {n.transpose(steps, {0, 2, 1, 3}), n.ints({0, 0, -1})});
  }
  Values results = {isBatchFirst ? n.transpose(x, {1, 0, 2}) : x.value};
  for (ArrayRef<Term> all : finals)
    results.push_back(n.concat(all));
  return results;
}

void addRecurrentLowerers(Lowerers &all) {
  all.addMany("gru lstm rnn_relu rnn_tanh", lowerRecurrence);
}

} // namespace amp::torch
