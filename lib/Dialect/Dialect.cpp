// The dialect's registration, and its printing of aliases.

#include "ConstantStore.h"
#include "amp/Dialect/Names.h"
#include "amp/Dialect/Ops.h"
#include "mlir/IR/Builders.h"
#include "mlir/IR/DialectImplementation.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace amp;

#include "amp/Dialect/Dialect.cpp.inc"

#define GET_TYPEDEF_CLASSES
#include "amp/Dialect/Types.cpp.inc"

#define GET_ATTRDEF_CLASSES
#include "amp/Dialect/Attributes.cpp.inc"

namespace {
/// Prints each signature once, at the top, under its operator's name.
struct Aliases : OpAsmDialectInterface {
  using OpAsmDialectInterface::OpAsmDialectInterface;

  AliasResult getAlias(Attribute attribute, raw_ostream &os) const override {
    auto signature = dyn_cast<SignatureAttr>(attribute);
    if (!signature)
      return AliasResult::NoAlias;
    StringRef name = signature.getOpType();
    bool plain = !name.empty() && llvm::isAlpha(name.front()) &&
                 llvm::all_of(name, llvm::isAlnum);
    os << (plain ? name : "signature");
    return AliasResult::FinalAlias;
  }
};
} // namespace

void AmpDialect::initialize() {
  addTypes<SequenceType, amp::OpaqueType>();
  addAttributes<SignatureAttr>();
  addInterfaces<Aliases, ConstantStore>();
  registerOps();
}

LogicalResult AmpDialect::verifyRegionArgAttribute(Operation *op, unsigned,
                                                   unsigned index,
                                                   NamedAttribute attribute) {
  auto function = dyn_cast<FunctionOpInterface>(op);
  if (!function || attribute.getName() != kDefaultAttr)
    return success();
  auto error = [&] {
    return emitError(op->getLoc())
           << "the default of argument " << index << " ";
  };
  auto elements = dyn_cast<ElementsAttr>(attribute.getValue());
  if (!elements || elements.getElementType() !=
                       getElementType(function.getArgumentTypes()[index]))
    return error() << "must be elements of the argument's type";
  return verifyElements(elements, error);
}

Value amp::detail::getPresent(ValueRange values, unsigned index) {
  if (index >= values.size() || isa<NoneType>(values[index].getType()))
    return {};
  return values[index];
}
