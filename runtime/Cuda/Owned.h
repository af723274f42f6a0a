// Ownership of a handle from a library that is opened at run time.
#pragma once

#include <utility>

namespace amp::rt::cuda {

/// Calls the library's own function to destroy the handle, unless it is null.
template <typename Handle, typename Result>
class Owned {
public:
  using Destroy = Result (*)(Handle);

  Owned() = default;
  Owned(Owned &&other) noexcept
      : handle(std::exchange(other.handle, Handle())), destroy(other.destroy) {}
  Owned &operator=(Owned &&other) noexcept {
    std::swap(handle, other.handle);
    std::swap(destroy, other.destroy);
    return *this;
  }
  ~Owned() { reset(); }

  /// Where a library's create function is to put the handle.
  Handle *receive(Destroy with) {
    reset();
    destroy = with;
    return &handle;
  }

  void reset() {
    // A failure to destroy leaves nothing that could be done about it.
    if (handle)
      destroy(std::exchange(handle, Handle()));
  }

  Handle get() const { return handle; }

private:
  Handle handle = Handle();
  Destroy destroy = nullptr;
};

} // namespace amp::rt::cuda
