#include "Kernels/DeviceMath.h"

#include <cmath>
#include <dlfcn.h>
#include <map>
#include <string>

namespace amp::cudadouble {

template <typename Lambda>
static void *address(Lambda lambda) {
  return reinterpret_cast<void *>(+lambda);
}

/// The functions that libm lacks, or gives another name.
static void *findSpecial(std::string_view name) {
  static const std::map<std::string_view, void *> kSpecial = {
      {"rsqrtf", address([](float x) { return 1 / std::sqrt(x); })},
      {"rsqrt", address([](double x) { return 1 / std::sqrt(x); })},
      {"rcpf", address([](float x) { return 1 / x; })},
      {"fdividef", address([](float x, float y) { return x / y; })},
      {"divf", address([](float x, float y) { return x / y; })},
      {"ex2f", address([](float x) { return std::exp2(x); })},
      {"lg2f", address([](float x) { return std::log2(x); })},
      {"powif", address([](float x, int n) -> float {
         return static_cast<float>(std::pow(x, n));
       })},
      {"powi", address([](double x, int n) { return std::pow(x, n); })},
      {"abs", address([](int x) { return std::abs(x); })},
      {"isnanf", address([](float x) -> int { return std::isnan(x); })},
      {"isnand", address([](double x) -> int { return std::isnan(x); })},
      {"isinff", address([](float x) -> int { return std::isinf(x); })},
      {"isinfd", address([](double x) -> int { return std::isinf(x); })},
      {"finitef", address([](float x) -> int { return std::isfinite(x); })},
      {"isfinited", address([](double x) -> int { return std::isfinite(x); })},
  };
  auto found = kSpecial.find(name);
  return found == kSpecial.end() ? nullptr : found->second;
}

static bool consume(std::string_view &text, std::string_view prefix) {
  bool matches = text.starts_with(prefix);
  if (matches)
    text.remove_prefix(prefix.size());
  return matches;
}

void *findDeviceMath(std::string_view name) {
  std::string hostName;
  if (consume(name, "__nv_fast_") || consume(name, "__nv_")) {
    hostName = name;
  } else if (consume(name, "llvm.nvvm.") &&
             name.find(".approx.") != std::string_view::npos &&
             (name.ends_with(".f") || name.ends_with(".f32"))) {
    hostName = std::string(name.substr(0, name.find('.'))) + 'f';
  } else {
    return nullptr;
  }
  if (void *special = findSpecial(hostName))
    return special;
  static void *libm = dlopen("libm.so.6", RTLD_NOW | RTLD_LOCAL);
  return dlsym(libm, hostName.c_str());
}

} // namespace amp::cudadouble
