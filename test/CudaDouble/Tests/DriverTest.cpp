#include "Tests/Fixture.h"

#include <dlfcn.h>
#include <filesystem>
#include <fstream>
#include <thread>

using namespace testing;

namespace {

class Driver : public DoubleTest {
protected:
  float *pinned(float value) {
    void *pointer = nullptr;
    EXPECT_OK(cuMemAllocHost(&pointer, sizeof(float)));
    return new (own(pointer, cuMemFreeHost)) float(value);
  }

  CUresult beginCapture() {
    return cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL);
  }

  CUgraphExec endCapture() {
    CUgraph graph = nullptr;
    CUgraphExec replay = nullptr;
    EXPECT_OK(cuStreamEndCapture(stream, &graph));
    EXPECT_OK(cuGraphInstantiate(&replay, graph, 0));
    EXPECT_OK(cuGraphDestroy(graph));
    return own(replay, cuGraphExecDestroy);
  }
};

TEST_F(Driver, FreshMemoryIsNaN) {
  EXPECT_THAT(download(allocate(8), 2), Each(IsNan()));
}

TEST_F(Driver, HostCodeCannotReadDeviceMemory) {
  auto *device = static_cast<volatile float *>(toPointer(upload({1})));
  EXPECT_DEATH((void)*device, "");
}

TEST_F(Driver, TheContextIsCurrentOnOneThreadOnly) {
  CUdeviceptr address = 0;
  std::thread([&] {
    EXPECT_REFUSED(cuMemAlloc(&address, 4), "no context is current");
  }).join();
}

TEST_F(Driver, ChecksSizesRangesAndHandles) {
  CUdeviceptr address = 0;
  float host[3] = {};
  EXPECT_REFUSED(cuMemAlloc(&address, 0), "0 bytes");
  address = allocate(8);
  EXPECT_REFUSED(cuMemcpyHtoDAsync(address + 4, host, 8, stream),
                 "8 bytes at offset 4 of an allocation of 8");
  EXPECT_REFUSED(cuMemcpyDtoHAsync(pinned(0), address, 8, stream),
                 "past the end of a pinned allocation");
  EXPECT_REFUSED(cuMemcpyDtoHAsync(toPointer(address), address, 4, stream),
                 "not a host pointer");
  EXPECT_REFUSED(cuMemFree(address + 4), "not the start");
  CUstream other = nullptr;
  ASSERT_OK(cuStreamCreate(&other, 0));
  ASSERT_OK(cuStreamDestroy(other));
  EXPECT_REFUSED(cuStreamSynchronize(other), "not a live stream");
}

TEST_F(Driver, WorkWaitsForASynchronisation) {
  float *in = pinned(1), *out = pinned(0);
  CUdeviceptr device = allocate(4);
  ASSERT_OK(cuMemcpyHtoDAsync(device, in, 4, stream));
  ASSERT_OK(cuMemcpyDtoHAsync(out, device, 4, stream));
  *in = 2;
  EXPECT_EQ(*out, 0);
  ASSERT_OK(cuStreamSynchronize(stream));
  EXPECT_EQ(*out, 2);
}

TEST_F(Driver, OnlyBlockingStreamsWaitForTheLegacyStream) {
  CUdeviceptr device = allocate(4);
  ASSERT_OK(cuMemcpyHtoDAsync(device, pinned(7), 4, nullptr));
  EXPECT_THAT(download(device, 1), ElementsAre(IsNan()));
  ASSERT_OK(cuStreamDestroy(stream));
  ASSERT_OK(cuStreamCreate(&stream, CU_STREAM_DEFAULT));
  EXPECT_THAT(download(device, 1), ElementsAre(7));
}

TEST_F(Driver, ACaptureRunsOnlyWhenReplayed) {
  std::string log = TempDir() + "cuda-double-" + std::to_string(getpid());
  setenv("AMP_DOUBLE_LOG", log.c_str(), 1);
  float *in = pinned(1);
  CUdeviceptr device = allocate(4);
  ASSERT_OK(beginCapture());
  ASSERT_OK(cuMemcpyHtoDAsync(device, in, 4, stream));
  CUgraphExec replay = endCapture();
  EXPECT_THAT(download(device, 1), ElementsAre(IsNan()));
  for (float value : {2.0F, 3.0F}) {
    *in = value;
    ASSERT_OK(cuGraphLaunch(replay, stream));
    EXPECT_THAT(download(device, 1), ElementsAre(value));
  }
  std::string lines;
  std::getline(std::ifstream(log), lines, '\0');
  EXPECT_THAT(lines, HasSubstr("\ncuGraphLaunch nodes=1\n"));
  std::filesystem::remove(log);
}

TEST_F(Driver, ForbiddenCallsSpoilACapture) {
  CUdeviceptr device = allocate(4), unused = 0;
  float pageable = 0;
  std::function<CUresult()> calls[] = {
      [&] { return cuMemAlloc(&unused, 4); }, [&] { return cuMemFree(device); },
      [&] { return cuStreamSynchronize(stream); },
      [&] { return cuMemcpyHtoDAsync(device, &pageable, 4, stream); },
      [&] { return cuMemcpyDtoHAsync(&pageable, device, 4, stream); }};
  for (const auto &call : calls) {
    ASSERT_OK(beginCapture());
    EXPECT_REFUSED(call(), "not allowed during a capture");
    CUgraph graph = nullptr;
    EXPECT_REFUSED(cuStreamEndCapture(stream, &graph), "spoiled the capture");
    EXPECT_OK(cuStreamSynchronize(stream));
  }
  EXPECT_REFUSED(
      cuStreamBeginCapture(nullptr, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL),
      "legacy stream");
  EXPECT_REFUSED(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL),
                 "thread-local");
}

TEST_F(Driver, ReplayingOverFreedMemoryIsAStickyFault) {
  float *in = pinned(1);
  CUdeviceptr device = 0;
  ASSERT_OK(cuMemAlloc(&device, 4));
  ASSERT_OK(beginCapture());
  ASSERT_OK(cuMemcpyHtoDAsync(device, in, 4, stream));
  CUgraphExec replay = endCapture();
  ASSERT_OK(cuMemFree(device));
  ASSERT_OK(cuGraphLaunch(replay, stream));
  EXPECT_REFUSED(cuStreamSynchronize(stream), "in no live allocation");
  EXPECT_EQ(cuMemAlloc(&device, 4), CUDA_ERROR_ILLEGAL_ADDRESS);
}

TEST_F(Driver, InjectsTheNthFailure) {
  setenv("AMP_DOUBLE_FAIL", "cuMemAlloc:2", 1);
  CUdeviceptr address = 0;
  allocate(4);
  pinned(0);
  EXPECT_EQ(cuMemAlloc(&address, 4), CUDA_ERROR_OUT_OF_MEMORY);
  allocate(4);
}

TEST_F(Driver, AFailedEndStillEndsTheCapture) {
  setenv("AMP_DOUBLE_FAIL", "cuStreamEndCapture", 1);
  CUgraph graph = nullptr;
  ASSERT_OK(beginCapture());
  EXPECT_REFUSED(cuStreamEndCapture(stream, &graph), "injected");
  EXPECT_OK(cuStreamSynchronize(stream));
}

TEST_F(Driver, ReportsLeaksAtExit) {
  allocate(12);
  EXPECT_EXIT(std::exit(0), ExitedWithCode(0),
              "leak: 12 bytes of device memory.*leak: stream");
}

TEST_F(Driver, CopiesOfTheLibrariesLoadAndShareOneDevice) {
  namespace fs = std::filesystem;
  fs::path folder = TempDir() + "cuda double " + std::to_string(getpid());
  fs::create_directory(folder);
  auto find = [&](const char *file, const char *symbol) {
    fs::copy_file(fs::path(AMP_DOUBLE_FOLDER) / file, folder / file);
    void *library = dlopen((folder / file).c_str(), RTLD_NOW | RTLD_LOCAL);
    return library ? dlsym(library, symbol) : nullptr;
  };
  EXPECT_NE(find("libcublasLt.so.13", "cublasLtMatmul"), nullptr);
  EXPECT_NE(find("libcudnn.so.9", "cudnnBackendExecute"), nullptr);
  auto *synchronize = reinterpret_cast<decltype(&cuStreamSynchronize)>(
      find("libcuda.so.1", "cuStreamSynchronize"));
  fs::remove_all(folder);
  ASSERT_NE(synchronize, nullptr);
  EXPECT_OK(synchronize(stream));
}

TEST_F(Driver, AStreamSeesAnothersWorkOnlyThroughAnEvent) {
  CUstream other = nullptr;
  CUevent event = nullptr;
  ASSERT_OK(cuStreamCreate(&other, CU_STREAM_NON_BLOCKING));
  ASSERT_OK(cuEventCreate(&event, CU_EVENT_DISABLE_TIMING));
  CUdeviceptr address = upload({1});
  EXPECT_EQ(download(address, 1)[0], 1);
  float later = 2;
  ASSERT_OK(cuMemcpyHtoDAsync(address, &later, 4, own(other, cuStreamDestroy)));
  ASSERT_OK(cuEventRecord(own(event, cuEventDestroy), other));
  EXPECT_EQ(download(address, 1)[0], 1);
  ASSERT_OK(cuStreamWaitEvent(stream, event, 0));
  EXPECT_EQ(download(address, 1)[0], 2);
  EXPECT_REFUSED(cuEventElapsedTime(&later, event, event), "keeps no time");
}

TEST_F(Driver, AnEventHasItsTimeOnlyAfterAWait) {
  CUevent event = nullptr;
  float time = -1;
  ASSERT_OK(cuEventCreate(&event, CU_EVENT_DEFAULT));
  ASSERT_OK(cuEventRecord(own(event, cuEventDestroy), stream));
  EXPECT_REFUSED(cuEventElapsedTime(&time, event, event), "has not reached");
  ASSERT_OK(cuStreamSynchronize(stream));
  ASSERT_OK(cuEventElapsedTime(&time, event, event));
  EXPECT_EQ(time, 0);
}

} // namespace
