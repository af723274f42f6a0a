// NumPy's .npy and .npz files. Every failure names the file and the cause.
#pragma once

#include "amp/Runtime/Status.h"
#include "amp/Runtime/Tensor.h"

#include <filesystem>

namespace amp {

struct NamedTensor {
  std::string name;
  rt::Tensor tensor;
};

rt::Expected<rt::Tensor> readNpy(const std::filesystem::path &path);

/// The arrays of an archive, in its order, without their ".npy".
rt::Expected<std::vector<NamedTensor>>
readNpz(const std::filesystem::path &path);

/// Replaces `path`. NumPy has no bf16, so such arrays are saved as f32.
rt::Status writeNpz(const std::filesystem::path &path,
                    std::span<const NamedTensor> arrays);

} // namespace amp
