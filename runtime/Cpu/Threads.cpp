#include "amp/Runtime/Threads.h"

#include <algorithm>
#include <exception>
#include <omp.h>
#include <vector>

// oneDNN links libgomp, and Clang's pragmas would start LLVM's runtime beside
// it, with a second pool spinning on the same cores. This is the entry point
// that GCC compiles `omp parallel` to.
// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" void GOMP_parallel(void (*body)(void *), void *data,
                              unsigned threads, unsigned flags);

namespace amp::rt::cpu {
namespace {

/// Below this, one core is done in about the time it takes to wake the others.
constexpr int64_t kParallelBytes = int64_t{64} * 1024;

struct Loop {
  int64_t count;
  const RangeBody *body;
};

void runShare(void *data) {
  const auto *loop = static_cast<const Loop *>(data);
  int64_t team = omp_get_num_threads(), member = omp_get_thread_num();
  int64_t share = loop->count / team, extra = loop->count % team;
  int64_t begin = member * share + std::min(member, extra);
  int64_t end = begin + share + (member < extra ? 1 : 0);
  if (begin < end)
    (*loop->body)(begin, end);
}

} // namespace

int coreCount() { return omp_get_num_procs(); }

int currentTeamSize() { return omp_get_max_threads(); }

TeamSize::TeamSize(int threads) : previous(omp_get_max_threads()) {
  omp_set_num_threads(threads);
}

TeamSize::~TeamSize() { omp_set_num_threads(previous); }

void parallelFor(int64_t count, int64_t bytes, const RangeBody &body) {
  if (count <= 0)
    return;
  if (count == 1 || bytes < kParallelBytes || omp_get_max_threads() == 1)
    return body(0, count);
  // Always the whole team: libgomp ends the threads that a smaller one omits.
  Loop loop{count, &body};
  GOMP_parallel(runShare, &loop, /*threads=*/0, /*flags=*/0);
}

void shareOut(int64_t workers, const std::function<void(int64_t)> &work) {
  std::vector<std::exception_ptr> failures(workers);
  parallelFor(workers, kParallelBytes, [&](int64_t begin, int64_t end) {
    TeamSize alone(1);
    try {
      for (int64_t worker = begin; worker < end; ++worker)
        work(worker);
    } catch (...) {
      failures[begin] = std::current_exception();
    }
  });
  for (const std::exception_ptr &failure : failures)
    if (failure)
      std::rethrow_exception(failure);
}

} // namespace amp::rt::cpu
