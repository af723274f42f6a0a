// A model that stays loaded, and runs on arrays in memory. It prints nothing.
#pragma once

#include "amp/Driver/Driver.h"
#include "amp/Formats/NumPy.h"
#include "amp/Runtime/Backend.h"

namespace amp {

/// Of what it inherits, a session heeds how a model is read and compiled, and
/// where it runs. It does not convert.
struct SessionOptions : RunOptions {
  /// How many sets of input shapes stay compiled. The least recently used goes.
  size_t cacheSize = 8;
};

/// An input or an output, as the model has it.
struct SessionPort {
  std::string name;
  /// Nothing unless it is a tensor of numbers.
  std::optional<rt::DType> type;
  /// Nothing if the rank is unknown. A dynamic size is negative.
  std::optional<rt::Dims> dims;
  bool hasDefault = false;
};

struct SessionState {
  std::vector<SessionPort> inputs, outputs;
  /// Where the last run was, or else where plans would run.
  rt::DeviceKind device = rt::DeviceKind::Cpu;
  std::string deviceName;
  /// The slower routes taken: no GPU, ops on the host, or a library's refusal.
  std::vector<std::string> notes;
  /// How many sets of input shapes the model has been compiled for.
  size_t compilations = 0;
};

/// An input or an output of a run, on the host or on the GPU.
struct SessionArray {
  std::string name;
  rt::PlacedTensor tensor;
};

/// What a call had to say, as the tools would print it.
struct SessionLog {
  std::string text;
  bool hasShapeError = false;
};

/// Calls on one session must take turns. A failed run leaves it usable.
class Session {
public:
  static std::unique_ptr<Session> create(const SessionOptions &options);
  virtual ~Session() = default;

  /// Reads and checks the model, and opens the device. It comes first.
  virtual mlir::LogicalResult open() = 0;
  virtual mlir::FailureOr<std::vector<SessionArray>>
  run(std::vector<SessionArray> inputs, const rt::DeviceIo &io) = 0;

  virtual SessionState getState() const = 0;
  /// The diagnostics since the last time.
  virtual SessionLog takeLog() = 0;
};

} // namespace amp
