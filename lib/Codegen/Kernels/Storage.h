// The plan's buffers, and where in them each stored value lies.
#pragma once

#include "Graph/Shapes.h"

namespace amp::codegen {

class Storage {
public:
  explicit Storage(std::vector<rt::Buffer> &buffers) : buffers(buffers) {}

  /// A new slot of the arena.
  rt::View allocate(Type element, Shape shape, Layout layout) {
    return addBuffer(toDType(element), shape, layout, nullptr);
  }
  void bind(Value value, rt::View view) { views[value] = std::move(view); }
  void unbind(Value value) { views.erase(value); }
  /// Nothing if the value is not stored. A constant gets its buffer here.
  std::optional<rt::View> find(Value value);
  /// `value` as strides over a stored one, if View ops alone lead to it.
  std::optional<rt::View> findAlias(Value value);

  /// A new constant vector that holds a copy of `bytes`.
  rt::View addTable(rt::DType type, ArrayRef<char> bytes);
  bool isConstant(const rt::View &view) const {
    return buffers[view.buffer].constant != nullptr;
  }
  /// A new constant with the elements of another, in this layout.
  rt::View repackConstant(const rt::View &view, Layout layout);

private:
  rt::View addBuffer(rt::DType type, Shape shape, Layout layout,
                     std::shared_ptr<const std::byte> constant);

  std::vector<rt::Buffer> &buffers;
  llvm::DenseMap<Value, rt::View> views;
};

} // namespace amp::codegen
