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
  Location line = FileLineColLoc::get(context, source->file, source->line, 0);
  return NameLoc::get(
      label,
      FusedLoc::get(context, line, StringAttr::get(context, source->code)));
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

std::string amp::describe(Operation *op) {
  StringRef name = getNodeName(op);
  StringRef type = isa<ConstantOp>(op) ? "constant" : getOpType(op);
  return name.empty() ? type.str() : (type + " '" + name + "'").str();
}

std::string amp::describeSource(Value value) {
  if (Operation *op = value.getDefiningOp())
    return describe(op);
  auto argument = cast<BlockArgument>(value);
  Operation *owner = argument.getOwner()->getParentOp();
  if (auto function = dyn_cast<func::FuncOp>(owner))
    return "input '" + getInputName(function, argument.getArgNumber()) + "'";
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
