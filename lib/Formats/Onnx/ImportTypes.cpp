// Finds the element type of each value.

#include "Importer.h"
#include "amp/Dialect/Constants.h"

using namespace mlir;
using namespace amp;
using namespace amp::onnx_format;

/// An op that nothing describes gives a value of unknown type. A later use may
/// reveal it, and with it that of every value that must agree.
void Importer::learnElement(Value value, Type element) {
  for (SmallVector<Value> pending = {value}; !pending.empty();) {
    Value next = pending.pop_back_val();
    if (getElementType(next) != unknown)
      continue;
    retype(next, withElementType(next.getType(), element));
    SmallVector<Operation *> neighbours(next.getUsers());
    Operation *definer = next.getDefiningOp();
    neighbours.push_back(definer ? definer
                                 : next.getParentBlock()->getParentOp());
    for (Operation *op : neighbours) {
      if (isa_and_present<YieldOp>(op))
        op = op->getParentOp();
      auto known = dyn_cast_if_present<PrecisionOpInterface>(op);
      if (!known)
        continue;
      for (const TypeGroup &group : known.getTypeGroups()) {
        SmallVector<Value> members = group.getValues();
        if (llvm::is_contained(members, next))
          pending.append(members);
      }
    }
  }
}

void Importer::shareElements(Operation *op) {
  for (const TypeGroup &group :
       cast<PrecisionOpInterface>(op).getTypeGroups()) {
    SmallVector<Value> members = group.getValues();
    auto *known = llvm::find_if(members, [&](Value value) {
      return getElementType(value) != unknown &&
             !isa<amp::OpaqueType>(value.getType());
    });
    if (known != members.end())
      for (Value member : members)
        learnElement(member, getElementType(*known));
  }
}

/// Results follow the widest operand that they must agree with. Annotations
/// count only where the schema is silent, since they are often stale.
LogicalResult Importer::inferTypes(Scope &scope, onnx::NodeProto &node,
                                   const onnx::OpSchema *schema,
                                   const Constraints &constraints,
                                   OperationState &state) {
  SmallVector<Type> bound(constraints.allowed.size());
  SmallVector<ForeignOperand> operands;
  SmallVector<int> strays;
  for (auto [index, operand, variable] :
       llvm::zip(llvm::seq(state.operands.size()), state.operands,
                 constraints.operands)) {
    Type element = getElementType(operand);

    if (auto items = SequenceType::get(context, builder.getF32Type());
        element == unknown && accepts(*schema, index, items) &&
        !accepts(*schema, index, UnrankedTensorType::get(builder.getF32Type())))
      retype(operand, SequenceType::get(context, unknown));
    if (isa<NoneType>(element) || element == unknown)
      continue;
    // The wrong float type is for repair to mend, if a Cast can read it.
    bool mendable = toFloatSet(element) && variable >= 0 &&
                    constraints.allowed[variable] &&
                    (!element.isBF16() || versions.lookup("") >= 13);
    if (!accepts(*schema, index,
                 mendable
                     ? withElementType(operand.getType(),
                                       getMembers(constraints.allowed[variable],
                                                  context)[0])
                     : operand.getType()))
      return error(node) << "cannot take " << spell(operand.getType())
                         << " as input " << index << " ('"
                         << node.input(int(index)) << "')";
    if (variable < 0)
      continue;
    Type &known = bound[variable];
    if (known && known != element && versions.lookup("") < 7)
      return error(node) << "needs one type, but has " << known << " and "
                         << element << "; repair needs opset 7 or later";
    // A stray f64 constant must not turn all that follows into f64.
    if (element.isF64() && getConstant(operand))
      strays.push_back(variable);
    else if (!known || (toFloatSet(known) && toFloatSet(element)))
      known = known ? getWidest(known, element) : element;
  }
  for (int variable : strays)
    if (!bound[variable])
      bound[variable] = builder.getF64Type();
  for (auto [operand, variable] :
       llvm::zip(state.operands, constraints.operands)) {
    Type type = withoutShape(operand.getType());
    if (variable >= 0 && bound[variable] && !isa<NoneType>(type)) {
      learnElement(operand, bound[variable]);
      type = withElementType(type, bound[variable]);
    }
    operands.push_back({type});
  }

  state.types.resize(node.output_size());
  if (schema && !schema->outputs().empty())
    state.types = inferResults(*schema, node, operands, context);
  for (auto [index, name, type] : llvm::enumerate(node.output(), state.types)) {
    const onnx::TypeProto *annotation = scope.annotations.lookup(name);
    Type declared = annotation ? importType(*annotation, context)
                               : UnrankedTensorType::get(unknown);
    if (!type || (getElementType(type) == unknown &&
                  getElementType(declared) != unknown))
      type = declared;
    else if (isa<TensorType>(type) && isa<TensorType>(declared))
      type = withElementType(declared, getElementType(type));
    int variable =
        index < constraints.results.size() ? constraints.results[index] : -1;
    if (variable >= 0 && bound[variable])
      type = withElementType(type, bound[variable]);

    if (name.empty())
      type = builder.getNoneType();
  }
  return success();
}
