#include "amp/Runtime/Inventory.h"

#include "Cuda/Device.h"
#include "Cuda/LibrarySearch.h"

#include <dlfcn.h>

namespace amp::rt {
namespace {

using namespace cuda;

/// cuBLASLt and cuDNN both count 90102 for 9.1.2.
std::string printVersion(size_t packed) {
  return std::to_string(packed / 10000) + "." +
         std::to_string(packed / 100 % 100) + "." +
         std::to_string(packed % 100);
}

template <typename Function>
std::string withFile(const std::string &version, Function *symbol) {
  return version + ", " + findFileOf(reinterpret_cast<void *>(symbol));
}

std::vector<Finding> listDriver() {
  Expected<DriverApi> driver = DriverApi::open();
  if (!driver.ok())
    return {{"driver", driver.status().message()}};
  Expected<int> count = startDriver(*driver);
  int version = 0;
  if (!count.ok() || driver->cuDriverGetVersion(&version) != CUDA_SUCCESS)
    return {{"driver", count.status().message()}};
  std::vector<Finding> found = {
      {"driver",
       withFile("CUDA " + printCudaVersion(version), driver->cuInit)}};
  for (int index = 0; index < *count; ++index) {
    Expected<Card> card = queryCard(*driver, index);
    found.push_back({"gpu " + std::to_string(index),
                     card.ok() ? card->describe() : card.status().message()});
  }
  return found;
}

template <typename Api, typename Getter>
std::string describeLibrary(Getter Api::*getVersion) {
  Expected<Api> api = Api::open();
  if (!api.ok())
    return api.status().message();
  Getter get = (*api).*getVersion;
  return withFile(printVersion(get()), get);
}

std::string describeNvrtc() {
  Expected<void *> library = openToolkitLibrary(kNvrtcFile);
  auto *get = reinterpret_cast<int (*)(int *, int *)>(
      library.ok() ? dlsym(*library, "nvrtcVersion") : nullptr);
  int major = 0, minor = 0;
  if (!get || get(&major, &minor) != 0)
    return "not found; without it cuDNN fuses less";
  return withFile(std::to_string(major) + "." + std::to_string(minor), get);
}

} // namespace

std::vector<Finding> listCudaVersions() {
  return {{"CUDA", printCudaVersion(CUDA_VERSION)},
          {"cuDNN", printVersion(CUDNN_VERSION)}};
}

std::vector<Finding> listCudaParts() {
  std::vector<Finding> found = listDriver();
  found.push_back(
      {"cuBLASLt", describeLibrary(&CublasLtApi::cublasLtGetVersion)});
  found.push_back({"cuDNN", describeLibrary(&CudnnApi::cudnnGetVersion)});
  found.push_back({"NVRTC", describeNvrtc()});
  return found;
}

} // namespace amp::rt
