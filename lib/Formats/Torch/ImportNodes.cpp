// Makes the ops for a node that has no graphs of its own to import.

#include "Importer.h"
#include "OpTable.h"
#include "amp/Dialect/Constants.h"

using namespace mlir;

namespace amp::torch {

/// The method that the user called, from "float_1;method_descriptor.float".
static StringRef getMethod(const Node &node) {
  auto found = node.metadata.find("torch_fn");
  StringRef text = found == node.metadata.end() ? "" : StringRef(found->second);
  return text.drop_front(text.find_last_of(";.") + 1);
}

/// Whether a call of the user's begins or ends a region in f32, if either.
static StringRef findRegionMark(const Node &node, Location location) {
  static constexpr std::array<StringRef, 6> kMethods = {
      "bfloat16", "float", "half", "to", "type", "type_as"};
  StringRef method = getMethod(node);
  Variable *self = node.getSelf();
  if (!llvm::is_contained(kMethods, method) || !self ||
      !toFloatSet(self->element) ||
      !(isConversion(node) || node.base == "alias") ||
      node.outputs.size() != 1 || !node.outputs[0])
    return "";
  // In an f32 model, only its text tells `.to(torch.float32)` from the
  // `.to(dtype)` that ends the region.
  std::string code = getSourceLine(location).value_or(SourceLine()).code;
  llvm::erase(code, ' ');
  bool namesF32 = llvm::any_of(
      ArrayRef<StringRef>{"torch.float32", "torch.float", "dtype=torch.float32",
                          "dtype=torch.float"},
      [&](StringRef type) {
        return StringRef(code).contains(
            ("." + method + "(" + type + ")").str());
      });
  return node.outputs[0]->element.isF32() && (method == "float" || namesF32)
             ? "begin"
             : "end";
}

void Importer::annotate(const Node &node, Operation *op) {
  if (auto forward = node.metadata.find("amp_backward");
      forward != node.metadata.end()) {
    op->setAttr(kBackwardAttr, builder.getStringAttr(forward->second));
    return;
  }
  StringRef mark =
      isAutocastOff || node.metadata.lookup("amp_autocast") == "off"
          ? "inside"
          : findRegionMark(node, op->getLoc());
  if (!mark.empty())
    op->setAttr(kRegionAttr, builder.getStringAttr(mark));
}

/// One that the user wrote stays a node, since it marks a region, and so does
/// one that copies or moves its tensor too.
bool Importer::importCast(Node &node) {
  static constexpr int64_t kPreserveFormat = 4;
  Variable *from = node.getSelf(),
           *to = node.outputs.size() == 1 ? node.outputs[0] : nullptr;
  if (!isConversion(node) || node.mustCopy || !getMethod(node).empty() ||
      !from || !to || !to->isTensor)
    return false;
  const Item *format = node.findItem("memory_format"),
             *copy = node.findItem("copy"), *pin = node.findItem("pin_memory");
  Value input = node.arguments[0].items[0].use.source;
  if (!isPlainElement(from->element) || !(toFloatSet(to->element) & ~kF64) ||
      from->element == to->element || from->device != to->device ||
      (format && format->integer != kPreserveFormat) ||
      (copy && copy->integer) || (pin && pin->integer))
    return false;
  node.isCast = true;
  define(to, CastOp::create(builder, locate(node),
                            UnrankedTensorType::get(to->element), input));
  return true;
}

Values Importer::lower(Lowering &lowering) {
  Node &node = lowering.node;
  const Lowerer *lowerer = findLowerer(node.base);
  Block *block = builder.getBlock();
  Operation *last = block->empty() ? nullptr : &block->back();
  try {
    require(lowerer && !node.findItem("out") && !node.outputs.empty() &&
            llvm::all_of(node.outputs, [](Variable *output) {
              return !output || isPlainElement(output->element);
            }));
    Values values = (*lowerer)(lowering);
    require(!values.empty() && !lowering.made.empty());
    // An op in place raises where its result would outgrow its target.
    if (node.isInPlace && node.outputs[0] && !node.outputs[0]->sizes) {
      lowering.leader =
          lowering.leader ? lowering.leader : lowering.made.back().op;
      values[0] = lowering.make("expand",
                                {values[0], lowering.measure(lowering.self())},
                                lowering.strict());
    }
    for (size_t index = values.size(); index < node.outputs.size(); ++index)
      require(!lowering.isRead(index));
    return values;
  } catch (const Unfit &) {
    while (!block->empty() && &block->back() != last)
      block->back().erase();
    node.statesType &= bool(lowering.standIn);
    return {};
  }
}

/// Every float inside a node has its painted type, but for those that are
/// marked wide, and for f64 arithmetic on sizes.
static SignatureAttr makeSignature(Lowering &n, Operation *op, Type painted) {
  auto isWide = [&](Value value) { return n.wideValues.contains(value); };
  bool makesWide = llvm::any_of(op->getResults(), [&](Value result) {
    return isWide(result) ||
           (getElementType(result).isF64() && !painted.isF64());
  });
  auto getVariable = [&](Value value) {
    Type element = getElementType(value);
    if (!toFloatSet(element) || makesWide)
      return -1;
    return isWide(value) && !(op == n.leader && value == op->getOperand(0)) ? 1
                                                                            : 0;
  };
  // The CPU has no low kernel for these.
  bool isWideOnly = llvm::is_contained<ArrayRef<StringRef>>(
      {"avg_pool3d", "grid_sampler_3d"}, n.node.base);
  return SignatureAttr::get(op->getContext(), n.node.op,
                            llvm::map_to_vector(op->getOperands(), getVariable),
                            llvm::map_to_vector(op->getResults(), getVariable),
                            {isWideOnly ? kF32 | kF64 : kAnyFloat, kF32});
}

Operation *Importer::seal(Lowering &n, Role role) {
  if (!n.leader)
    n.leader = n.made.back().op;
  Attribute number = builder.getI64IntegerAttr(compounds++);
  Type painted = getElementType(n.leader->getResult(0));
  for (const Lowering::Made &made : n.made) {
    Operation *op = made.op;
    // Measuring a tensor ties the node to no type, and needs no cast.
    bool measures = isa<ShapeOp, SizeOp>(op) &&
                    (made.operands[0].input || role == Role::Hidden);
    if (op != n.leader || role == Role::Hidden)
      op->setAttr(kPartAttr,
                  measures ? builder.getI64IntegerAttr(compounds++) : number);
    else if (n.made.size() > 1)
      op->setAttr(kWholeAttr, number);
    if (!isa<ConstantOp, NoneOp, CastOp>(op))
      op->setAttr(kSignatureAttr,
                  role == Role::Node || measures
                      ? makeSignature(n, op, painted)
                      : SignatureAttr::get(context, n.node.op, {}, {}, {}));
    for (auto [index, term] : llvm::enumerate(made.operands))
      if (term.input && role == Role::Node && !isa<ShapeOp, SizeOp>(op)) {
        n.items[*term.input]->use.owner = op;
        n.items[*term.input]->use.operand = index;
      }
  }
  return n.leader;
}

Operation *Importer::importForeign(Node &node, bool isFixed) {
  const OpRule *rule = StringRef(node.overload).ends_with("out")
                           ? nullptr
                           : findOpRule(node.base);
  ArrayRef<StringRef> wide = rule ? rule->getWide(node) : ArrayRef<StringRef>();
  auto getVariable = [&](Type type, StringRef name) {
    return !toFloatSet(getElementType(type)) ? -1
                                             : llvm::is_contained(wide, name);
  };
  OperationState state(locate(node), ForeignOp::getOperationName());
  SmallVector<int> inputs, results;
  SmallVector<Item *> tensors;
  for (Argument &argument : node.arguments)
    for (Item &item : argument.items)
      if (item.isTensor()) {
        tensors.push_back(&item);
        state.addOperands(item.use.source);
        inputs.push_back(getVariable(item.use.source.getType(), argument.name));
      }
  for (auto [index, output] : llvm::enumerate(node.outputs))
    if (output) {
      state.addTypes(getType(*output));
      results.push_back(
          output->isTensor ? getVariable(output->element, std::to_string(index))
                           : -1);
    }
  state.addAttribute("kind", builder.getStringAttr(node.op));
  state.addAttribute("format", builder.getStringAttr(kTorchFormat));
  NamedAttrList parameters;
  if (const Item *transposed = node.findItem("transposed"))
    parameters.set("transposed",
                   builder.getI64IntegerAttr(transposed->integer));
  if (keepsShape(node.base))
    parameters.set("keeps_shape", builder.getI64IntegerAttr(1));
  if (findLowerer(node.base))
    parameters.set("obstacle",
                   builder.getStringAttr(
                       "there is no kernel for this form of the operator"));
  if (!parameters.empty())
    state.addAttribute("parameters", parameters.getDictionary(context));
  if (rule) {
    node.statesType = rule->list != "none" &&
                      (node.findItem("dtype") || node.findItem("input_dtype"));
    state.addAttribute(kListedAttr, builder.getStringAttr(rule->list));
    state.addAttribute(kSignatureAttr,
                       isFixed || rule->list == "none"
                           ? SignatureAttr::get(context, node.op, {}, {}, {})
                           : SignatureAttr::get(context, node.op, inputs,
                                                results, {kAnyFloat, kF32}));
  }
  Operation *op = builder.create(state);
  for (auto [index, item] : llvm::enumerate(tensors)) {
    item->use.owner = op;
    item->use.operand = index;
    item->use.promotes = false;
  }
  unsigned next = 0;
  for (Variable *output : node.outputs)
    if (output)
      define(output, op->getResult(next++));
  return op;
}

/// Whether it writes to shared memory or gives another name for it. A norm
/// writes to its statistics too, which only matters if they could be cast.
static bool mustKeepTypes(Node &node) {
  auto isShared = [](Variable *variable) {
    return variable->storage->isShared;
  };
  const Item *statistics = node.findItem("running_mean");
  const Item *training = node.findItem(
      node.base == "instance_norm" ? "use_input_stats" : "training");
  return llvm::any_of(node.written, isShared) ||
         llvm::any_of(node.outputs,
                      [&](Variable *output) {
                        return output && output->parent && isShared(output);
                      }) ||
         (statistics && statistics->isTensor() &&
          isLow(statistics->variable->element) && training &&
          training->integer && !node.base.ends_with("functional"));
}

void Importer::importNode(Node &node) {
  bool isFixed = mustKeepTypes(node);
  for (Argument &argument : node.arguments)
    for (Item &item : argument.items)
      if (item.variable && (isAssertion(node) || node.base.starts_with("sym_")))
        item.use.source = item.variable->value;
      else
        read(item, node, isFixed);
  if ((isAssertion(node) && llvm::none_of(node.outputs, std::identity())) ||
      (!isFixed && importCast(node)))
    return;
  Lowering lowering = startLowering(node);
  Values values = lower(lowering);
  Operation *op = values.empty()
                      ? importForeign(node, isFixed)
                      : seal(lowering, isFixed ? Role::FixedNode : Role::Node);
  annotate(node, op);
  if (isFixed)
    op->setAttr(kReasonAttr,
                builder.getStringAttr("its tensor is written in place and read "
                                      "by another name, so it keeps its type"));
  for (auto [output, value] : llvm::zip(node.outputs, values))
    define(output, value);
  recordWrites(node);
}

} // namespace amp::torch
