// NumPy's .npy and .npz files. Every failure names the file and the cause.
#pragma once

#include "amp/Runtime/Status.h"
#include "amp/Runtime/Tensor.h"

#include <filesystem>
#include <map>

namespace amp {

struct NamedTensor {
  std::string name;
  rt::Tensor tensor;
};

rt::Expected<rt::Tensor> readNpy(const std::filesystem::path &path);

/// Why each of some arrays was not read, by name.
using Refusals = std::map<std::string, std::string, std::less<>>;

/// The arrays of an archive, in its order, without their ".npy". One of a dtype
/// that no tensor has, such as strings, goes to `refusals` if that is given.
/// Pickled objects are always an error.
rt::Expected<std::vector<NamedTensor>>
readNpz(const std::filesystem::path &path, Refusals *refusals = nullptr);

/// Replaces `path`. NumPy has no bf16, so such arrays are saved as f32.
rt::Status writeNpz(const std::filesystem::path &path,
                    std::span<const NamedTensor> arrays);

} // namespace amp
