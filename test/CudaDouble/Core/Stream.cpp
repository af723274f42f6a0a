#include "Core/Stream.h"

#include "Core/Context.h"

namespace amp::cudadouble {

static std::shared_ptr<Stream> legacyStream() {
  static auto &legacy = *new std::shared_ptr(std::make_shared<Stream>());
  return legacy;
}

static std::vector<std::weak_ptr<Stream>> &createdStreams() {
  static auto &created = *new std::vector<std::weak_ptr<Stream>>;
  return created;
}

static std::vector<std::shared_ptr<Stream>> allStreams() {
  std::erase_if(createdStreams(), [](auto &weak) { return weak.expired(); });
  std::vector<std::shared_ptr<Stream>> streams(createdStreams().begin(),
                                               createdStreams().end());
  streams.push_back(legacyStream());
  return streams;
}

void Stream::enqueue(Work work) {
  if (capture) {
    require(!capture->invalidated, CUDA_ERROR_STREAM_CAPTURE_INVALIDATED,
            "an earlier error spoiled the capture");
    capture->recorded.push_back(std::move(work));
    return;
  }
  // The legacy stream and the blocking streams wait for each other.
  bool legacy = this == legacyStream().get();
  for (const std::shared_ptr<Stream> &other : allStreams()) {
    if (!blocking || !other->blocking || legacy == (other == legacyStream()))
      continue;
    other->requireNotCapturing("using the legacy stream");
    queue.emplace_back(
        [other, count = other->submitted()] { other->runUntil(count); });
  }
  queue.push_back(std::move(work));
}

void Stream::runUntil(uint64_t count) {
  while (finished < count && !queue.empty()) {
    Work work = std::move(queue.front());
    queue.pop_front();
    ++finished;
    try {
      if (!hasFaulted())
        work();
    } catch (const Refusal &refusal) {
      // A range that was valid when the work was queued has since been freed.
      bool stale = refusal.status == CUDA_ERROR_INVALID_VALUE;
      recordFault(stale ? CUDA_ERROR_ILLEGAL_ADDRESS
                        : static_cast<CUresult>(refusal.status),
                  refusal.what());
    }
  }
}

void Stream::synchronize() {
  requireNotCapturing("synchronising");
  runUntil(submitted());
  requireUsable();
}

void Stream::requireNotCapturing(const char *action) {
  if (!capture)
    return;
  capture->invalidated = true;
  refuse(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, action,
         " is not allowed during a capture");
}

void Stream::beginCapture(CUstreamCaptureMode mode) {
  require(this != legacyStream().get(), CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED,
          "the legacy stream cannot be captured");
  require(!capture, CUDA_ERROR_ILLEGAL_STATE,
          "the stream is already capturing");
  require(!blocking && mode == CU_STREAM_CAPTURE_MODE_THREAD_LOCAL,
          CUDA_ERROR_INVALID_VALUE,
          "capture a non-blocking stream in thread-local mode, or other CUDA "
          "code in the process can spoil the capture");
  capture = Capture{std::this_thread::get_id()};
}

std::vector<Work> Stream::endCapture() {
  if (!capture)
    refuse(CUDA_ERROR_ILLEGAL_STATE, "the stream is not capturing");
  require(capture->thread == std::this_thread::get_id(),
          CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD,
          "another thread began the capture");
  Capture ended = std::move(*capture);
  capture.reset();
  require(!ended.invalidated, CUDA_ERROR_STREAM_CAPTURE_INVALIDATED,
          "an earlier error spoiled the capture");
  return std::move(ended.recorded);
}

void createStream(CUstream *handle, bool blocking) {
  std::shared_ptr<Stream> stream = create<Stream>(handle);
  stream->blocking = blocking;
  createdStreams().push_back(stream);
}

std::shared_ptr<Stream> findStream(CUstream handle) {
  if (!handle || handle == CU_STREAM_LEGACY) // NOLINT(*-no-int-to-ptr)
    return legacyStream();
  return lookup<Stream>(handle);
}

void synchronizeDevice() {
  for (const std::shared_ptr<Stream> &stream : allStreams())
    stream->runUntil(stream->submitted());
}

void requireSafeDuringCapture(const char *action) {
  for (const std::shared_ptr<Stream> &stream : allStreams()) {
    const std::optional<Capture> &capture = stream->capture;
    if (capture && capture->thread == std::this_thread::get_id())
      stream->requireNotCapturing(action);
  }
}

void discardQueuedWork() {
  for (const std::shared_ptr<Stream> &stream : allStreams()) {
    stream->finished = stream->submitted();
    stream->queue.clear();
  }
}

} // namespace amp::cudadouble
