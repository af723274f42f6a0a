// What a user is told when CUDA cannot start, and where libraries are found.
#include "Cuda/Device.h"
#include "Cuda/LibrarySearch.h"
#include "Support/Testing.h"
#include "amp/Runtime/Backend.h"

#include <dlfcn.h>

namespace amp::rt::test {
namespace {

namespace fs = std::filesystem;

class CudaSetup : public testing::Test {
protected:
  void install(const std::string &library) {
    fs::create_symlink(fs::path(AMP_CUDA_DOUBLE) / library,
                       folder.path / library);
  }

  /// Installs a library that loads, but has none of CUDA's functions.
  void installImpostor(const fs::path &file) {
    Dl_info libm = {};
    ASSERT_TRUE(dladdr(dlsym(RTLD_DEFAULT, "cbrt"), &libm));
    fs::create_symlink(libm.dli_fname, file);
  }

  /// Opens the double's GPU through a driver that `change` has altered.
  template <typename Change>
  Status openWith(Change change) {
    ScopedVariable whole("AMP_CUDA_LIBRARY_PATH", AMP_CUDA_DOUBLE);
    Expected<cuda::DriverApi> driver = cuda::DriverApi::open();
    AMP_TRY(driver.status());
    change(*driver);
    return cuda::Device::open(*driver).status();
  }

  Status create() { return createCudaBackend().status(); }

  TemporaryFolder folder;
  ScopedVariable libraries{"AMP_CUDA_LIBRARY_PATH", folder.path};
};

TEST_F(CudaSetup, DescribesTheCard) {
  ScopedVariable list("AMP_CUDA_LIBRARY_PATH",
                      folder.path.string() + "::" + AMP_CUDA_DOUBLE);
  ScopedVariable sm("AMP_DOUBLE_SM", "89");
  auto backend = createCudaBackend();
  ASSERT_THAT(backend.status(), succeeds());
  EXPECT_EQ((*backend)->target().sm, 89);
  EXPECT_EQ((*backend)->description(), "CUDA double (sm_89)");
}

TEST_F(CudaSetup, NoDriver) {
  writeBytes(folder.path / "libcuda.so.1", "");
  EXPECT_THAT(create(),
              failsWith("no NVIDIA driver was found", "libcuda.so.1"));
  EXPECT_THAT(openWith([](auto &driver) {
                driver.cuInit = [](unsigned) {
                  return CUDA_ERROR_STUB_LIBRARY;
                };
              }),
              failsWith("no NVIDIA driver was found", "stub"));
}

TEST_F(CudaSetup, NoGpu) {
  EXPECT_THAT(openWith([](auto &driver) {
                driver.cuInit = [](unsigned) { return CUDA_ERROR_NO_DEVICE; };
              }),
              failsWith("found no GPU"));
  EXPECT_THAT(openWith([](auto &driver) {
                driver.cuDeviceGetCount = [](int *count) {
                  *count = 0;
                  return CUDA_SUCCESS;
                };
              }),
              failsWith("found no GPU"));
}

TEST_F(CudaSetup, OldDriver) {
  EXPECT_THAT(openWith([](auto &driver) {
                driver.cuDriverGetVersion = [](int *version) {
                  *version = 12080;
                  return CUDA_SUCCESS;
                };
              }),
              failsWith("driver is too old", "CUDA 12.8", "580"));
  installImpostor(folder.path / "libcuda.so.1");
  EXPECT_THAT(create(), failsWith("driver is too old", "no cuInit"));
}

TEST_F(CudaSetup, OldCard) {
  install("libcuda.so.1");
  ScopedVariable sm("AMP_DOUBLE_SM", "70");
  EXPECT_THAT(create(), failsWith("GPU is too old", "sm_70", "sm_75"));
}

// The toolchain's real libraries are on this program's run path, so these also
// show that the variable shuts the system out.
TEST_F(CudaSetup, MissingCublasLt) {
  install("libcuda.so.1");
  install("libcudnn.so.9");
  EXPECT_THAT(create(),
              failsWith("libcublasLt.so.13", "pip install 'nvidia-cublas"));
  EXPECT_THAT(create(), Not(failsWith("cuDNN")));
}

TEST_F(CudaSetup, MissingCudnn) {
  install("libcuda.so.1");
  EXPECT_THAT(create(), failsWith("libcublasLt.so.13", "libcudnn.so.9"));
  install("libcublasLt.so.13");
  EXPECT_THAT(create(),
              failsWith("libcudnn.so.9", "pip install nvidia-cudnn-cu13"));
  EXPECT_THAT(create(), Not(failsWith("cuBLASLt")));
  installImpostor(folder.path / "libcudnn.so.9");
  EXPECT_THAT(create(), failsWith("libcudnn.so.9", "no cudnnCreate"));
}

TEST_F(CudaSetup, FindsTheWheelsOfAnActiveEnvironment) {
  ScopedVariable unset("AMP_CUDA_LIBRARY_PATH", "");
  for (auto [variable, package] :
       {std::pair("VIRTUAL_ENV", "cu13"), {"CONDA_PREFIX", "cudnn"}}) {
    std::string name = std::string("libamp-wheel-") + package + ".so";
    fs::path wheel =
        folder.path / "lib/python3.12/site-packages/nvidia" / package / "lib";
    fs::create_directories(wheel);
    installImpostor(wheel / name);
    EXPECT_THAT(cuda::openToolkitLibrary(name).status(), failsWith(name));
    ScopedVariable active(variable, folder.path);
    EXPECT_THAT(cuda::openToolkitLibrary(name).status(), succeeds());
  }
}

} // namespace
} // namespace amp::rt::test
