// Attaches the models to their dialects, and has what they share.

#include "Models.h"

#include "amp/Dialect/Constants.h"
#include "amp/Upstream/Upstream.h"

using namespace mlir;
using namespace amp;
using namespace amp::upstream;

bool upstream::isNamed(Operation *op, StringRef name) {
  return op && op->getName().getStringRef() == name;
}

MutableArrayRef<OpOperand> upstream::getYielded(Operation *op,
                                                unsigned region) {
  return op->getRegion(region).front().back().getOpOperands();
}

FloatAttr upstream::getScalar(Value value) {
  Operation *op = value.getDefiningOp();
  auto number = isNamed(op, "arith.constant")
                    ? op->getAttrOfType<FloatAttr>("value")
                    : nullptr;
  return number && toFloatSet(number.getType()) ? number : nullptr;
}

FloatAttr upstream::convertScalar(FloatAttr number, Type to) {
  return FloatAttr::get(to, number.getValueAsDouble());
}

FloatSet upstream::getTypesHolding(FloatAttr number) {
  Builder builder(number.getContext());
  auto elements =
      DenseElementsAttr::get(RankedTensorType::get({}, builder.getF32Type()),
                             convertScalar(number, builder.getF32Type()));
  FloatSet types = kAnyFloat;
  for (Type low : getMembers(kF16 | kBF16, number.getContext()))
    if (Fit fit = checkFit(elements, low); fit.overflows || fit.vanishes)
      types &= ~toFloatSet(low);
  return types;
}

void upstream::replaceOperand(OpOperand &use, Value value) {
  Operation *before = use.get().getDefiningOp();
  use.set(value);
  if (before && before->use_empty())
    before->erase();
}

void upstream::setScalar(OpOperand &use, FloatAttr number) {
  OpBuilder builder(use.getOwner());
  Operation *constant = builder.create(
      use.get().getLoc(), builder.getStringAttr("arith.constant"), {},
      number.getType(), builder.getNamedAttr("value", number));
  replaceOperand(use, constant->getResult(0));
}

Value DialectModel::createCast(OpBuilder &builder, Location location,
                               Value value, Type to) const {
  bool widens = getElementType(to).getIntOrFloatBitWidth() >
                getElementType(value).getIntOrFloatBitWidth();
  StringAttr name =
      builder.getStringAttr(widens ? "arith.extf" : "arith.truncf");
  return builder.create(location, name, value, to)->getResult(0);
}

namespace {
struct OpModel : PrecisionOpInterface::FallbackModel<OpModel> {
  static const DialectModel &of(Operation *op) {
    return *static_cast<const DialectModel *>(
        op->getDialect()->getRegisteredInterface<PrecisionDialectInterface>());
  }
  Groups getTypeGroups(Operation *op) const { return of(op).getTypeGroups(op); }
  ElementsAttr getPayload(Operation *op) const { return of(op).getPayload(op); }
  void setPayload(Operation *op, ElementsAttr payload) const {
    of(op).setPayload(op, payload);
  }
};

/// It names no dialect, and so is applied to each.
struct UpstreamExtension : DialectExtensionBase {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(UpstreamExtension)
  UpstreamExtension() : DialectExtensionBase({}) {}

  void apply(MLIRContext *, MutableArrayRef<Dialect *> dialects) const final {
    llvm::for_each(dialects, attach);
  }
  std::unique_ptr<DialectExtensionBase> clone() const final {
    return std::make_unique<UpstreamExtension>();
  }
  static void attach(Dialect *dialect);
};
} // namespace

void UpstreamExtension::attach(Dialect *dialect) {
  auto *create =
      llvm::StringSwitch<decltype(&createTosaModel)>(dialect->getNamespace())
          .Case("arith", createArithModel)
          .Case("linalg", createLinalgModel)
          .Cases("affine", "scf", createScfModel)
          .Case("tensor", createTensorModel)
          .Case("tosa", createTosaModel)
          .Default(nullptr);
  if (!create || dialect->getRegisteredInterface<PrecisionDialectInterface>())
    return;
  dialect->addInterface(create(dialect));
  for (RegisteredOperationName name :
       dialect->getContext()->getRegisteredOperations())
    if (&name.getDialect() == dialect &&
        !name.hasTrait<OpTrait::IsTerminator>())
      name.attachInterface<OpModel>();
}

void amp::registerUpstreamModels(DialectRegistry &registry) {
  registry.addExtensions<UpstreamExtension>();
}
