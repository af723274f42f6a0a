// How the CPU back end uses threads.
#include "Support/PlanBuilder.h"
#include "Support/Testing.h"
#include "amp/Runtime/Backend.h"

#include <algorithm>
#include <mutex>
#include <set>
#include <thread>

namespace amp::rt::test {
namespace {

struct Calls {
  std::set<std::thread::id> threads;
  std::vector<std::pair<int64_t, int64_t>> ranges;
};
Calls calls;

void record(void *const *, const int64_t *, int64_t begin, int64_t end) {
  static std::mutex mutex;
  std::scoped_lock lock(mutex);
  calls.threads.insert(std::this_thread::get_id());
  calls.ranges.emplace_back(begin, end);
  std::ranges::sort(calls.ranges);
}

void runKernel(int threads, int64_t elements, int64_t workItems) {
  PlanBuilder builder({DeviceKind::Cpu});
  builder
      .addScale(
          builder.addView(PlanBuilder::Role::Input, DType::F32, {elements}), 1)
      .workItems = workItems;
  auto table = std::make_shared<KernelTable>();
  table->kernels["scale"] = record;
  builder.plan.hostCode = table;
  calls = {};
  auto backend = createCpuBackend(threads);
  ASSERT_THAT(backend.status(), succeeds());
  auto executable = (*backend)->load(builder.share());
  ASSERT_THAT(executable.status(), succeeds());
  ASSERT_THAT((*executable)->run(builder.randomInputs()).status(), succeeds());
}

using testing::ElementsAre;
using testing::Pair;

TEST(CpuThreads, ShareALargeKernel) {
  runKernel(3, 100000, 10);
  EXPECT_THAT(calls.ranges, ElementsAre(Pair(0, 4), Pair(4, 7), Pair(7, 10)));
  EXPECT_EQ(calls.threads.size(), 3U);
}

TEST(CpuThreads, GetNoEmptyRanges) {
  runKernel(3, 100000, 2);
  EXPECT_THAT(calls.ranges, ElementsAre(Pair(0, 1), Pair(1, 2)));
  runKernel(3, 100000, 0);
  EXPECT_THAT(calls.ranges, ElementsAre());
}

TEST(CpuThreads, AreNotWokenForASmallKernel) {
  runKernel(3, 100, 100);
  EXPECT_THAT(calls.threads, ElementsAre(std::this_thread::get_id()));
}

TEST(CpuThreads, OneMeansOne) {
  runKernel(1, 100000, 10);
  EXPECT_THAT(calls.threads, ElementsAre(std::this_thread::get_id()));
}

TEST(CpuThreads, ComeFromOneOpenMpRuntime) {
  runKernel(2, 100000, 10);
  std::string libraries = readBytes("/proc/self/maps");
  EXPECT_NE(libraries.find("/libgomp.so") == std::string::npos,
            libraries.find("/libomp.so") == std::string::npos);
}

TEST(CpuThreads, AnImpossibleCountIsRefused) {
  EXPECT_THAT(createCpuBackend(-1).status(), failsWith("-1 threads"));
  EXPECT_THAT(createCpuBackend(1000000).status(), failsWith("1000000 threads"));
}

} // namespace
} // namespace amp::rt::test
