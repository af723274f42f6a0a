// The device side of Stopwatch.cpp.

/// Keeps the stream busy for about that long.
extern "C" [[clang::nvptx_kernel]] void amp_delay(long long microseconds) {
  // One sleep cannot be longer than a millisecond.
  for (; microseconds > 0; microseconds -= 20)
    __nvvm_nanosleep(20000);
}
