// tensor's moves, and arith's constants and casts, which come with them.

#include "Models.h"

using namespace mlir;
using namespace amp;
using namespace amp::upstream;

/// The number that a `tensor.pad` pads with, if it is a constant.
static FloatAttr getPadding(Operation *op) {
  return getMnemonic(op) == "pad" ? getScalar(getYielded(op, 0).front().get())
                                  : nullptr;
}

namespace {
struct ArithModel : DialectModel {
  using DialectModel::DialectModel;

  StringRef getLikeness(Operation *op) const final {
    return llvm::StringSwitch<StringRef>(getMnemonic(op))
        .Case("constant", "amp.constant")
        .Cases("extf", "truncf", "sitofp", "uitofp", "fptosi", "fptoui",
               // A cast that rounds in its own way cannot be placed afresh.
               op->hasAttr("roundingmode") ? "" : "amp.cast")
        .Default({});
  }
  ElementsAttr getPayload(Operation *op) const final {
    auto elements = op->getAttrOfType<ElementsAttr>("value");
    auto type =
        elements ? dyn_cast<RankedTensorType>(elements.getType()) : nullptr;
    // Converting the elements would lose an encoding.
    return type && !type.getEncoding() ? elements : nullptr;
  }
  void setPayload(Operation *op, ElementsAttr payload) const final {
    op->setAttr("value", payload);
  }
};

struct TensorModel : DialectModel {
  using DialectModel::DialectModel;

  StringRef getLikeness(Operation *op) const final {
    return llvm::StringSwitch<StringRef>(getMnemonic(op))
        .Case("cast", "amp.identity")
        .Cases("collapse_shape", "expand_shape", "reshape", "amp.reshape")
        .Cases("concat", "insert_slice", "amp.concat")
        .Case("dim", "amp.shape")
        .Case("empty", "amp.constant")
        .Case("extract_slice", "amp.slice")
        .Case("gather", "amp.gather")
        .Case("pad", getPadding(op) ? "amp.pad" : "")
        .Default({});
  }
  unsigned getNumInputs(Operation *op) const final {
    return getPadding(op) ? 1 : op->getNumOperands();
  }
  SmallVector<double, 2> getHeldInputs(Operation *op) const final {
    if (FloatAttr padding = getPadding(op))
      return {padding.getValueAsDouble()};
    return {};
  }
  Groups getTypeGroups(Operation *op) const final {
    if (getLikeness(op).empty())
      return {};
    Groups groups = groupFloats(op);
    if (FloatAttr padding = getPadding(op))
      groups.front().allowed &= getTypesHolding(padding);
    return groups;
  }
  /// An empty tensor may as well hold zeros, and so be had in any type.
  ElementsAttr getPayload(Operation *op) const final {
    if (getMnemonic(op) != "empty" || !isFloatTensor(op->getResult(0)))
      return {};
    Type element = getElementType(op->getResult(0));
    return DenseElementsAttr::get(RankedTensorType::get({}, element),
                                  FloatAttr::get(element, 0.0));
  }
  void adapt(Operation *op) const final {
    FloatAttr padding = getPadding(op);
    if (!padding)
      return;
    if (Type element = getElementType(op->getResult(0));
        element != padding.getType())
      setScalar(getYielded(op, 0).front(), convertScalar(padding, element));
  }
};
} // namespace

std::unique_ptr<DialectModel> upstream::createArithModel(Dialect *dialect) {
  return std::make_unique<ArithModel>(dialect);
}

std::unique_ptr<DialectModel> upstream::createTensorModel(Dialect *dialect) {
  return std::make_unique<TensorModel>(dialect);
}
