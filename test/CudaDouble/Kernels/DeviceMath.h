// Host stand-ins for libdevice and the GPU's approximate instructions.
#pragma once

#include <string_view>

namespace amp::cudadouble {

/// The host function with the signature and meaning of a __nv_* function or an
/// arithmetic llvm.nvvm.* intrinsic, or null. It rounds as libm does.
void *findDeviceMath(std::string_view name);

} // namespace amp::cudadouble
