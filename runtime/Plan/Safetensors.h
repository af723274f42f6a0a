// A plan's constants as a safetensors file. A buffer has no type of its own, so
// each is a U8 vector named "buffer.N".
#pragma once

#include "amp/Runtime/Plan.h"

#include <filesystem>

namespace amp::rt {

Status saveConstants(const Plan &plan, const std::filesystem::path &path);

/// Gives each of the buffers in `constants` its bytes.
Status loadConstants(const std::filesystem::path &path,
                     std::span<const BufferId> constants, Plan &plan);

} // namespace amp::rt
