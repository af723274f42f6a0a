#include "amp/Dialect/Names.h"

#include "amp/Dialect/Ops.h"

using namespace mlir;
using namespace amp;

StringRef amp::getNodeName(Operation *op) {
  auto named = dyn_cast<NameLoc>(op->getLoc());
  return named ? named.getName().getValue() : StringRef();
}

Location amp::locateNode(MLIRContext *context, StringRef name,
                         const std::optional<SourceLine> &source) {
  auto label = StringAttr::get(context, name);
  if (!source)
    return NameLoc::get(label);
  static constexpr size_t kLongestCode = 200, kLongestPath = 4096;
  Location line = FileLineColLoc::get(
      context, source->file.substr(0, kLongestPath), source->line, 0);
  return NameLoc::get(
      label, FusedLoc::get(context, line,
                           StringAttr::get(
                               context, source->code.substr(0, kLongestCode))));
}

std::optional<SourceLine> amp::getSourceLine(Location location) {
  auto named = dyn_cast<NameLoc>(location);
  auto fused = named ? dyn_cast<FusedLoc>(named.getChildLoc()) : nullptr;
  auto code =
      fused ? dyn_cast_if_present<StringAttr>(fused.getMetadata()) : nullptr;
  auto line = code ? fused.findInstanceOf<FileLineColLoc>() : nullptr;
  if (!line)
    return std::nullopt;
  return SourceLine{line.getFilename().str(), line.getLine(), code.str()};
}

StringRef amp::getOpType(Operation *op) {
  if (auto foreign = dyn_cast<ForeignOp>(op))
    return foreign.getKind();
  if (auto signature = op->getAttrOfType<SignatureAttr>(kSignatureAttr))
    return signature.getOpType();
  return op->getName().getStringRef();
}

StringRef amp::getSourceType(Operation *op) {
  auto signature = op->getAttrOfType<SignatureAttr>(kSignatureAttr);
  StringRef type = getOpType(op);
  return signature && !signature.getOpType().empty() && !type.contains("::")
             ? signature.getOpType()
             : type;
}

bool amp::isVariableWriter(StringRef kind) {
  kind.consume_front("Resource");
  return llvm::any_of(
             ArrayRef<StringRef>{"Apply", "Assign", "Scatter", "SparseApply",
                                 "StridedSliceAssign"},
             [&](StringRef start) { return kind.starts_with(start); }) &&
         kind != "ScatterNd";
}

Attribute amp::getCompound(Operation *op) {
  Attribute number = op->getAttr(kPartAttr);
  return number ? number : op->getAttr(kWholeAttr);
}

/// A node's ops are next to each other, but for the casts and constants that
/// passes add. A loop's are nested.
Operation *amp::getWhole(Operation *op) {
  Attribute number = op->getAttr(kPartAttr);
  if (!number)
    return op;
  for (bool forward : {true, false})
    for (Operation *other = op;
         other && (getCompound(other) == number ||
                   isa<CastOp, ConstantOp, NoneOp>(other));
         other = forward ? other->getNextNode() : other->getPrevNode())
      if (other->getAttr(kWholeAttr) == number)
        return other;
  Operation *parent = op->getParentOp();
  return parent && getCompound(parent) == number ? getWhole(parent) : op;
}

bool amp::isInner(Value value) {
  Attribute number =
      value.getDefiningOp() ? getCompound(value.getDefiningOp()) : nullptr;
  return number && !value.use_empty() &&
         llvm::all_of(value.getUsers(), [&](Operation *user) {
           return getCompound(user) == number;
         });
}

std::string amp::describe(Operation *op) {
  StringRef name = getNodeName(op);
  StringRef type = isa<ConstantOp>(op) ? "constant" : getSourceType(op);
  return name.empty() ? type.str() : (type + " '" + name + "'").str();
}

std::string amp::describeSource(Value value) {
  // A function's parameters and results are no nodes.
  while (isa_and_present<IdentityOp>(value.getDefiningOp()) &&
         isPart(getWhole(value.getDefiningOp())))
    value = value.getDefiningOp()->getOperand(0);
  if (Operation *op = value.getDefiningOp())
    return describe(getWhole(op));
  auto argument = cast<BlockArgument>(value);
  Operation *owner = argument.getOwner()->getParentOp();
  if (auto function = dyn_cast<func::FuncOp>(owner)) {
    auto role = function.getArgAttrOfType<StringAttr>(argument.getArgNumber(),
                                                      kRoleAttr);
    return (role ? role.str() : "input") + " '" +
           getInputName(function, argument.getArgNumber()) + "'";
  }
  return "body input " + std::to_string(argument.getArgNumber()) + " of " +
         describe(owner);
}

std::string amp::getInputName(func::FuncOp function, unsigned index) {
  auto name = function.getArgAttrOfType<StringAttr>(index, kNameAttr);
  return name ? name.str() : "input" + std::to_string(index);
}

std::string amp::getOutputName(func::FuncOp function, unsigned index) {
  auto name = function.getResultAttrOfType<StringAttr>(index, kNameAttr);
  return name ? name.str() : "output" + std::to_string(index);
}
