#include "Cuda/CudnnDescriptor.h"

#include <algorithm>

namespace amp::rt::cuda {

Descriptor::Descriptor(const CudnnApi &api, cudnnBackendDescriptorType_t type)
    : api(&api),
      failure(api.check(
          api.cudnnBackendCreateDescriptor(
              type, handle.receive(api.cudnnBackendDestroyDescriptor)),
          "creating a cuDNN descriptor")) {}

Descriptor &Descriptor::setArray(cudnnBackendAttributeName_t name,
                                 cudnnBackendAttributeType_t type, size_t count,
                                 const void *values) {
  if (failure.ok())
    failure =
        api->check(api->cudnnBackendSetAttribute(
                       get(), name, type, static_cast<int64_t>(count), values),
                   "setting cuDNN attribute " + std::to_string(name));
  return *this;
}

Status Descriptor::finalize(const std::string &doing) {
  AMP_TRY(failure.within(doing));
  return api->check(api->cudnnBackendFinalize(get()), doing);
}

Expected<int64_t> Descriptor::read(cudnnBackendAttributeName_t name,
                                   cudnnBackendAttributeType_t type,
                                   int64_t capacity, void *values) const {
  int64_t count = 0;
  AMP_TRY(api->check(api->cudnnBackendGetAttribute(get(), name, type, capacity,
                                                   &count, values),
                     "reading cuDNN attribute " + std::to_string(name)));
  return count;
}

Expected<std::vector<Descriptor>>
Descriptor::readDescriptors(cudnnBackendAttributeName_t name,
                            cudnnBackendDescriptorType_t type,
                            int64_t capacity) const {
  // cuDNN fills descriptors that the caller has made.
  std::vector<Descriptor> descriptors;
  std::vector<cudnnBackendDescriptor_t> handles;
  for (int64_t i = 0; i < capacity; ++i) {
    AMP_TRY(descriptors.emplace_back(*api, type).failure);
    handles.push_back(descriptors.back().get());
  }
  if (capacity == 0)
    return descriptors;
  Expected<int64_t> count = read(name, CUDNN_TYPE_BACKEND_DESCRIPTOR, capacity,
                                 static_cast<void *>(handles.data()));
  AMP_TRY(count.status());
  descriptors.erase(descriptors.begin() + std::min(*count, capacity),
                    descriptors.end());
  return descriptors;
}

} // namespace amp::rt::cuda
