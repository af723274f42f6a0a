// A current context and a stream, and ways to move data and expect refusals.
#pragma once

#include "Core/Context.h"

#include <gmock/gmock.h>

#include <bit>
#include <cstdlib>
#include <functional>

#define ASSERT_OK(call) ASSERT_EQ(static_cast<int>(call), 0)
#define EXPECT_OK(call) EXPECT_EQ(static_cast<int>(call), 0)

/// The call must fail, and the double must say `why` on stderr.
#define EXPECT_REFUSED(call, why)                                              \
  do {                                                                         \
    testing::internal::CaptureStderr();                                        \
    EXPECT_NE(static_cast<int>(call), 0);                                      \
    EXPECT_THAT(testing::internal::GetCapturedStderr(),                        \
                testing::HasSubstr(why));                                      \
  } while (false)

inline void *toPointer(CUdeviceptr address) {
  return std::bit_cast<void *>(address);
}

class DoubleTest : public testing::Test {
protected:
  void SetUp() override {
    ASSERT_OK(cuInit(0));
    ASSERT_OK(cuDevicePrimaryCtxRetain(&context, 0));
    ASSERT_OK(cuCtxPushCurrent(context));
    ASSERT_OK(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
  }

  void TearDown() override {
    for (const char *name : {"AMP_DOUBLE_SM", "AMP_DOUBLE_FAIL",
                             "AMP_DOUBLE_NO_FUSION", "AMP_DOUBLE_LOG"})
      unsetenv(name);
    ampDoubleClearFault();
    for (; !cleanups.empty(); cleanups.pop_back())
      cleanups.back()();
    EXPECT_OK(cuStreamDestroy(stream));
    EXPECT_OK(cuCtxPopCurrent(nullptr));
    EXPECT_OK(cuDevicePrimaryCtxRelease(0));
    EXPECT_EQ(ampDoubleLiveObjects(), 0U);
  }

  /// Destroys a handle when the test ends.
  template <typename Handle, typename Destroy>
  Handle own(Handle handle, Destroy destroy) {
    cleanups.emplace_back([=] { EXPECT_OK(destroy(handle)); });
    return handle;
  }

  CUdeviceptr allocate(size_t bytes) {
    CUdeviceptr address = 0;
    EXPECT_OK(cuMemAlloc(&address, bytes));
    return own(address, cuMemFree);
  }

  template <typename T = float>
  CUdeviceptr upload(const std::vector<T> &values) {
    size_t bytes = values.size() * sizeof(T);
    CUdeviceptr address = allocate(bytes);
    EXPECT_OK(cuMemcpyHtoDAsync(address, values.data(), bytes, stream));
    return address;
  }

  template <typename T = float>
  std::vector<T> download(CUdeviceptr address, size_t count) {
    std::vector<T> values(count);
    EXPECT_OK(
        cuMemcpyDtoHAsync(values.data(), address, count * sizeof(T), stream));
    EXPECT_OK(cuStreamSynchronize(stream));
    return values;
  }

  /// Small integers with no pattern, whose sums of products are exact in f32.
  static std::vector<float> integers(size_t count, unsigned seed) {
    std::vector<float> values(count);
    for (float &value : values) {
      seed = seed * 1664525 + 1013904223;
      value = static_cast<float>(seed >> 29) - 3;
    }
    return values;
  }

  CUcontext context = nullptr;
  CUstream stream = nullptr;

private:
  std::vector<std::function<void()>> cleanups;
};
