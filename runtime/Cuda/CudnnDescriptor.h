// cuDNN's backend descriptors, owned and typed.
#pragma once

#include "Cuda/Owned.h"
#include "Cuda/Symbols.h"

#include <span>
#include <vector>

namespace amp::rt::cuda {

/// After a failure the setters do nothing, and `finalize` reports that failure.
class Descriptor {
public:
  Descriptor(const CudnnApi &api, cudnnBackendDescriptorType_t type);

  /// `values` points to `count` elements of the C type that `type` names.
  Descriptor &setArray(cudnnBackendAttributeName_t name,
                       cudnnBackendAttributeType_t type, size_t count,
                       const void *values);

  template <typename Value>
  Descriptor &set(cudnnBackendAttributeName_t name,
                  cudnnBackendAttributeType_t type, Value value) {
    return setArray(name, type, 1, static_cast<const void *>(&value));
  }
  Descriptor &set(cudnnBackendAttributeName_t name,
                  std::span<const int64_t> values) {
    return setArray(name, CUDNN_TYPE_INT64, values.size(), values.data());
  }
  Descriptor &set(cudnnBackendAttributeName_t name, const Descriptor &other) {
    return set(name, CUDNN_TYPE_BACKEND_DESCRIPTOR, other.get());
  }

  Status finalize(const std::string &doing);

  /// Reads at most `capacity` elements, and returns how many there were.
  Expected<int64_t> read(cudnnBackendAttributeName_t name,
                         cudnnBackendAttributeType_t type, int64_t capacity,
                         void *values) const;

  /// Reads an attribute that holds at most `capacity` descriptors of one type.
  Expected<std::vector<Descriptor>>
  readDescriptors(cudnnBackendAttributeName_t name,
                  cudnnBackendDescriptorType_t type, int64_t capacity) const;

  cudnnBackendDescriptor_t get() const { return handle.get(); }

private:
  const CudnnApi *api;
  Owned<cudnnBackendDescriptor_t, cudnnStatus_t> handle;
  Status failure;
};

} // namespace amp::rt::cuda
