// Whole files in and out. Failures name the file.
#pragma once

#include "amp/Runtime/Status.h"

#include <filesystem>
#include <span>

namespace amp::rt {

Expected<std::string> readFile(const std::filesystem::path &path);

Status writeFile(const std::filesystem::path &path,
                 std::span<const std::string_view> pieces);

} // namespace amp::rt
