// An op's attributes by name, whether it is typed or foreign.
#pragma once

#include "amp/Dialect/Ops.h"

namespace amp {

/// An attribute that is absent, or of another kind, reads as `otherwise`.
class Parameters {
public:
  explicit Parameters(mlir::Operation *op) : all(op->getAttrDictionary()) {
    if (auto foreign = mlir::dyn_cast<ForeignOp>(op))
      all = foreign.getParametersAttr();
  }

  template <typename T = mlir::Attribute>
  T get(llvm::StringRef name) const {
    return all ? mlir::dyn_cast_if_present<T>(all.get(name)) : T();
  }
  int64_t getInt(llvm::StringRef name, int64_t otherwise = 0) const {
    auto value = get<mlir::IntegerAttr>(name);
    return value ? value.getValue().getSExtValue() : otherwise;
  }
  double getReal(llvm::StringRef name, double otherwise) const {
    auto value = get<mlir::FloatAttr>(name);
    return value ? value.getValueAsDouble() : otherwise;
  }
  llvm::StringRef getString(llvm::StringRef name,
                            llvm::StringRef otherwise = {}) const {
    auto value = get<mlir::StringAttr>(name);
    return value ? value.getValue() : otherwise;
  }
  std::vector<int64_t> getInts(llvm::StringRef name,
                               llvm::ArrayRef<int64_t> otherwise = {}) const {
    auto values = get<mlir::DenseI64ArrayAttr>(name);
    return values ? values.asArrayRef() : otherwise;
  }

private:
  mlir::DictionaryAttr all;
};

} // namespace amp
