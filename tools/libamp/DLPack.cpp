// The structures here have the layout of DLPack 1's, which is a fixed ABI.
#include "DLPack.h"

#include "amp-c/Session.h"

#include <algorithm>
#include <dlfcn.h>

using namespace amp;

namespace {
struct PackedArray {
  void *data;
  int32_t deviceType, deviceId, rank;
  uint8_t typeCode, bits;
  uint16_t lanes;
  int64_t *shape, *strides;
  uint64_t byteOffset;
};

struct UnversionedPack {
  PackedArray array;
  void *owner;
  void (*deleter)(UnversionedPack *);
};

struct VersionedPack {
  uint32_t major = 1, minor = 0;
  void *owner;
  void (*deleter)(VersionedPack *);
  uint64_t flags;
  PackedArray array;
};

template <typename Pack>
struct PackOwner {
  rt::DeviceTensor tensor;
  rt::Dims strides;
  Pack pack = {};
};
} // namespace

static uint8_t getTypeCode(rt::DType type) {
  enum Code : uint8_t { Int = 0, Unsigned = 1, Float = 2, Brain = 4, Bool = 6 };
  if (type == rt::DType::Bool)
    return Bool;
  if (rt::isFloat(type))
    return type == rt::DType::BF16 ? Brain : Float;
  return rt::toString(type).starts_with('u') ? Unsigned : Int;
}

template <typename Pack>
static Pack *makePack(const rt::DeviceTensor &tensor) {
  constexpr int32_t kCuda = 2;
  rt::Dims strides(tensor.dims.size(), 1);
  for (size_t axis = strides.size(); axis-- > 1;)
    strides[axis - 1] = strides[axis] * std::max<int64_t>(tensor.dims[axis], 1);
  auto *owner = new PackOwner<Pack>{tensor, std::move(strides)};
  Pack &pack = owner->pack;
  pack.array = {.data = tensor.data.get(),
                .deviceType = kCuda,
                .deviceId = 0,
                .rank = static_cast<int32_t>(tensor.dims.size()),
                .typeCode = getTypeCode(tensor.type),
                .bits = static_cast<uint8_t>(8 * rt::byteWidth(tensor.type)),
                .lanes = 1,
                .shape = owner->tensor.dims.data(),
                .strides = owner->strides.data()};
  pack.owner = owner;
  pack.deleter = [](Pack *done) {
    delete static_cast<PackOwner<Pack> *>(done->owner);
  };
  return &pack;
}

void *amp::exportToDLPack(const rt::DeviceTensor &tensor,
                          bool versioned) noexcept {
  try {
    if (versioned)
      return makePack<VersionedPack>(tensor);
    return makePack<UnversionedPack>(tensor);
  } catch (...) {
    return nullptr;
  }
}

/// A consumer renames the capsule when it takes over the pack.
template <typename Pack>
static void freeUnlessTaken(void *capsule, const char *name) {
  // Only Python calls this, so its functions are in the process.
  auto *isValid = reinterpret_cast<int (*)(void *, const char *)>(
      dlsym(RTLD_DEFAULT, "PyCapsule_IsValid"));
  auto *getPointer = reinterpret_cast<void *(*)(void *, const char *)>(
      dlsym(RTLD_DEFAULT, "PyCapsule_GetPointer"));
  if (!isValid || !getPointer || !isValid(capsule, name))
    return;
  auto *pack = static_cast<Pack *>(getPointer(capsule, name));
  pack->deleter(pack);
}

// It is native because a capsule may die while an exception is in flight, or
// the interpreter is ending, when no Python code can run.
void ampDLPackCapsuleFree(void *capsule) {
  freeUnlessTaken<UnversionedPack>(capsule, "dltensor");
  freeUnlessTaken<VersionedPack>(capsule, "dltensor_versioned");
}
