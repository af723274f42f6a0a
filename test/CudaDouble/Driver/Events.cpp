// The driver's calls for events.
#include "Core/Clock.h"
#include "Core/Stream.h"
#include "Driver/Entry.h"

using namespace amp::cudadouble;

namespace {

/// A place in a stream, and the time at which the stream reached it.
struct Mark {
  std::shared_ptr<Stream> stream;
  uint64_t position = 0;
  std::optional<double> time;
};

struct Event : Object {
  static constexpr const char *kKind = "event";
  static constexpr bool kOwnedByContext = true;
  bool isTimed = false;
  /// The last that was recorded.
  std::shared_ptr<Mark> mark;
};

double timeOf(CUevent handle) {
  std::shared_ptr<Event> event = lookup<Event>(handle);
  require(event->isTimed && event->mark, CUDA_ERROR_INVALID_HANDLE,
          "the event keeps no time, or was never recorded");
  require(event->mark->time.has_value(), CUDA_ERROR_NOT_READY,
          "the stream has not reached the event");
  return *event->mark->time;
}

} // namespace

CUresult cuEventCreate(CUevent *phEvent, unsigned flags) {
  return enterContext(__func__, [&] {
    require(flags == CU_EVENT_DEFAULT || flags == CU_EVENT_DISABLE_TIMING,
            CUDA_ERROR_NOT_SUPPORTED, "the double does not model these flags");
    create<Event>(phEvent)->isTimed = flags == CU_EVENT_DEFAULT;
  });
}

CUresult cuEventDestroy(CUevent hEvent) {
  return enterCleanup(__func__, [&] { destroy<Event>(hEvent); });
}

CUresult cuEventRecord(CUevent hEvent, CUstream hStream) {
  return enterContext(__func__, [&] {
    std::shared_ptr<Event> event = lookup<Event>(hEvent);
    std::shared_ptr<Stream> stream = findStream(hStream);
    stream->requireNotCapturing("recording an event");
    event->mark = std::make_shared<Mark>(Mark{stream});
    stream->enqueue([weak = std::weak_ptr(event->mark)] {
      if (std::shared_ptr<Mark> mark = weak.lock())
        mark->time = deviceMilliseconds();
    });
    event->mark->position = stream->submitted();
  });
}

CUresult cuEventElapsedTime(float *pMilliseconds, CUevent hStart,
                            CUevent hEnd) {
  return enterContext(__func__, [&] {
    give(pMilliseconds, static_cast<float>(timeOf(hEnd) - timeOf(hStart)));
  });
}

CUresult cuStreamWaitEvent(CUstream hStream, CUevent hEvent, unsigned flags) {
  return enterContext(__func__, [&] {
    std::shared_ptr<Mark> mark = lookup<Event>(hEvent)->mark;
    require(flags == 0 && mark, CUDA_ERROR_INVALID_VALUE,
            "unknown flags, or an event that was never recorded");
    std::shared_ptr<Stream> stream = findStream(hStream);
    stream->requireNotCapturing("waiting for an event");
    stream->enqueue([mark] { mark->stream->runUntil(mark->position); });
  });
}
