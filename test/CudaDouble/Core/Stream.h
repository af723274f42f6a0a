// Streams. Work runs as late as the API allows, so a missing synchronisation
// shows as poison instead of passing by luck.
#pragma once

#include "Core/Handles.h"

#include <deque>
#include <functional>
#include <optional>
#include <thread>

namespace amp::cudadouble {

/// Something for the device to do. A Refusal that it throws is a device fault.
using Work = std::function<void()>;

struct Capture {
  std::thread::id thread;
  std::vector<Work> recorded;
  bool invalidated = false;
};

class Stream : public Object {
public:
  static constexpr const char *kKind = "stream";
  static constexpr bool kOwnedByContext = true;

  /// Queues the work, or records it during a capture.
  void enqueue(Work work);
  /// Runs queued work until `count` items have run since the stream was made.
  void runUntil(uint64_t count);
  /// Runs all queued work, and refuses if the device has faulted.
  void synchronize();
  uint64_t submitted() const { return finished + queue.size(); }
  /// Refuses, and spoils the capture, if the stream is capturing.
  void requireNotCapturing(const char *action);

  void beginCapture(CUstreamCaptureMode mode);
  std::vector<Work> endCapture();
  void dropCapture() { capture.reset(); }

  /// Work is ordered with the legacy stream's.
  bool blocking = true;

private:
  friend void requireSafeDuringCapture(const char *action);
  friend void discardQueuedWork();

  std::deque<Work> queue;
  uint64_t finished = 0;
  std::optional<Capture> capture;
};

void createStream(CUstream *handle, bool blocking);
/// The stream behind a handle, which may name the legacy stream.
std::shared_ptr<Stream> findStream(CUstream handle);
void synchronizeDevice();
/// For calls that may wait on the device, such as allocation: refuses, and
/// spoils the capture, if one that this thread must respect is under way.
void requireSafeDuringCapture(const char *action);
void discardQueuedWork();

} // namespace amp::cudadouble
