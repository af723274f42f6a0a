// Python's arithmetic on symbolic sizes, each of which is a scalar here.

#include "../Formulas.h"
#include "Lowering.h"

using namespace mlir;

namespace amp::torch {

static Term operand(Lowering &n, size_t index, Type element = {}) {
  require(index < n.node.arguments.size() &&
          n.node.arguments[index].items.size() == 1);
  return n.promote(n.node.arguments[index].items[0], element);
}

void addSizeLowerers(Lowerers &all) {
  static constexpr std::array<std::pair<StringRef, StringRef>, 10> kBinary = {
      {{"_operator.add", "add"},
       {"_operator.and_", "and"},
       {"_operator.mod", "mod"},
       {"_operator.mul", "mul"},
       {"_operator.or_", "or"},
       {"_operator.pow", "pow"},
       {"_operator.sub", "sub"},
       {"_operator.truediv", "div"},
       {"torch.sym_max", "max"},
       {"torch.sym_min", "min"}}};
  for (auto [op, name] : kBinary)
    all.add(op, [name](Lowering &n) {
      require((name == "and" || name == "or") == n.getOutput().isInteger(1) &&
              (name != "mod" || n.getOutput().isInteger()));
      return n.make(name, {operand(n, 0), operand(n, 1)});
    });
  all.add("_operator.floordiv", [](Lowering &n) {
    require(n.getOutput().isInteger());
    Term x = operand(n, 0), y = operand(n, 1);
    return formulas::floorDivide(n, x, y);
  });
  all.add("_operator.neg",
          [](Lowering &n) { return n.make("neg", operand(n, 0)); });
  all.add("torch.sym_not",
          [](Lowering &n) { return n.make("not", operand(n, 0)); });
  all.add("torch._sym_sqrt",
          [](Lowering &n) { return n.make("sqrt", operand(n, 0)); });
  all.add("math.trunc torch.sym_float torch.sym_int",
          [](Lowering &n) { return n.make("identity", operand(n, 0)); });
  all.add("math.ceil math.floor", [](Lowering &n) {
    return n.convert(n.make(StringRef(n.node.base).split('.').second,
                            operand(n, 0, n.b.getF64Type())),
                     n.getOutput());
  });
  all.add("torch.sym_ite", [](Lowering &n) {
    return n.where(operand(n, 0, n.b.getI1Type()), operand(n, 1),
                   operand(n, 2));
  });
  all.add("sym_size", [](Lowering &n) {
    return n.gather(n.measure(n.self()), n.integer(n.getAxis("dim")), 0);
  });
  all.add("sym_numel", [](Lowering &n) {
    return n.make("size", n.self(), {}, n.b.getI64Type());
  });
  all.add("item _local_scalar_dense",
          [](Lowering &n) { return n.scalar(n.promoteSelf()); });
}

} // namespace amp::torch
