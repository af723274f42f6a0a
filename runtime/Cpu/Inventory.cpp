#include "amp/Runtime/Inventory.h"

#include <oneapi/dnnl/dnnl.h>

std::string amp::rt::getDnnlVersion() {
  const dnnl_version_t &version = *dnnl_version();
  return std::to_string(version.major) + "." + std::to_string(version.minor) +
         "." + std::to_string(version.patch);
}
