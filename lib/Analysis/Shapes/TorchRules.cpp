// Shape rules for PyTorch's ops that have no typed form, such as those that
// only training has.

#include "Roles.h"
#include "Rule.h"
#include "amp/Dialect/Parameters.h"

using namespace mlir;
using namespace amp;

static void inferAttention(ShapeRule &rule, const Shape &query) {
  const Shape *key = rule.shape(rule.op->getOperand(1)),
              *value = rule.shape(rule.op->getOperand(2));
  if (!key || !value ||
      std::min({query.size(), key->size(), value->size()}) < 2)
    return;
  if (!rule.agree(query.back(), key->back()))
    return rule.fail("has queries of {0}, which do not suit keys of {1}", query,
                     *key);
  if (!rule.agree(key->end()[-2], value->end()[-2]))
    return rule.fail("has keys of {0}, which do not suit values of {1}", *key,
                     *value);
  Shape result = query;
  result.back() = value->back();
  // Otherwise the batch may come from any of the three.
  if (query.size() == key->size() &&
      llvm::none_of(ArrayRef(query).drop_back(2),
                    [](const Dim &size) { return size.is(1); }))
    rule.yield(result);
}

/// A target of classes has the scores' shape, without the axis of classes.
static void checkTarget(ShapeRule &rule, const Shape &scores, bool hasClasses) {
  Value given = rule.op->getOperand(1);
  const Shape *target = rule.shape(given);
  Shape wanted = scores;
  if (hasClasses && getElementType(given).isInteger() && scores.size() > 1)
    wanted.erase(wanted.begin() + 1);
  if (!target || scores.size() <= static_cast<size_t>(hasClasses))
    return;
  bool agrees = wanted.size() == target->size();
  for (auto [size, other] : llvm::zip(wanted, *target))
    agrees = agrees && rule.agree(size, other);
  if (!agrees)
    rule.fail("needs a target of {0} for its input of {1}, but is given {2}",
              wanted, scores, *target);
}

void amp::applyTorchRule(ShapeRule &rule) {
  Operation *op = rule.op;
  const Shape *input =
      op->getNumOperands() ? rule.shape(op->getOperand(0)) : nullptr;
  if (!input || rule.results.empty())
    return;
  if (Parameters(op).getInt("keeps_shape")) {
    Shape result = *input;
    if (result.size() > 1 &&
        (isTorchOp(op, "batch_norm") || isTorchOp(op, "instance_norm")))
      for (Value parameter : op->getOperands().drop_front())
        checkPerChannel(rule, parameter, result[1]);
    rule.survivesError = true;
    return rule.yield(result);
  }
  if (op->getNumOperands() < 2 || isTorchOp(op, "backward"))
    return;
  if (isTorchOp(op, "attention") && op->getNumOperands() > 2)
    inferAttention(rule, *input);
  else if (isTorchOp(op, "cross_entropy") || isTorchOp(op, "nll_loss"))
    checkTarget(rule, *input, /*hasClasses=*/!isTorchOp(op, "binary"));
}
