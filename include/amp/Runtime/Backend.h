// The interface that the CPU and CUDA back ends share.
#pragma once

#include "amp/Runtime/Plan.h"

namespace amp::rt {

/// A dense row-major array in a GPU's memory.
struct DeviceTensor {
  DType type = DType::F32;
  Dims dims;
  /// A device address. One that a back end gives owns its memory, and may
  /// outlive that back end.
  std::shared_ptr<void> data;
};

using PlacedTensor = std::variant<Tensor, DeviceTensor>;

/// How a run meets its caller's other work on the GPU.
struct DeviceIo {
  /// The CUstream whose work so far makes the inputs that are on the GPU. Null
  /// is the legacy default stream.
  void *stream = nullptr;
  /// The outputs stay on the GPU.
  bool keepsOutputs = false;
};

/// A plan made ready on a device. It must not outlive its back end.
class Executable {
public:
  virtual ~Executable() = default;

  /// Runs the plan. Inputs and outputs are in the order of the plan's ports,
  /// and an input of another type or shape is an error.
  virtual Expected<std::vector<Tensor>> run(std::span<const Tensor> inputs) = 0;

  /// As `run`, but any input may be on the GPU, and so may the outputs. It
  /// returns once the inputs have been read and the outputs are whole.
  virtual Expected<std::vector<PlacedTensor>>
  runPlaced(std::span<const PlacedTensor>, const DeviceIo &) {
    return Status::error("this back end has no GPU");
  }

  /// Runs the plan once, a step at a time, and gives each step's milliseconds.
  virtual Expected<std::vector<double>> profile(std::span<const Tensor>) {
    return Status::error("this back end cannot time its steps");
  }

  /// The device memory held: arena, constants and workspaces.
  virtual int64_t peakBytes() const = 0;

  /// The slower routes taken so far, a line each: a step that no library would
  /// fuse, or a run that could not be captured.
  virtual std::vector<std::string> notes() const { return {}; }
};

class Backend {
public:
  virtual ~Backend() = default;

  /// What to compile plans for.
  virtual Target target() const = 0;
  /// The processor or card, in words for a user.
  virtual std::string description() const = 0;

  virtual Expected<std::unique_ptr<Executable>>
  load(std::shared_ptr<const Plan> plan) = 0;

  /// Copies from the GPU, after the work of `stream`, and to it.
  virtual Expected<Tensor> download(const DeviceTensor &, void * /*stream*/) {
    return Status::error("this back end has no GPU");
  }
  virtual Expected<DeviceTensor> upload(const Tensor &) {
    return Status::error("this back end has no GPU");
  }
};

/// `threads` of 0 takes every core.
Expected<std::unique_ptr<Backend>> createCpuBackend(int threads);

/// Fails where there is no driver or no GPU, or where a library is missing; the
/// message then names the library and says how to install it.
Expected<std::unique_ptr<Backend>> createCudaBackend();

} // namespace amp::rt
