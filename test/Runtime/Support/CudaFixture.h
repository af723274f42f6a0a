// A plan on the CUDA double, whose log a test can read. It must leak nothing.
#pragma once

#include "Support/Reference.h"
#include "Support/Testing.h"

#include <dlfcn.h>

namespace amp::rt::test {

template <typename Function>
Function *findInDouble(const char *name) {
  return reinterpret_cast<Function *>(
      dlsym(dlopen(AMP_CUDA_DOUBLE "/libcuda.so.1", RTLD_NOW), name));
}

class CudaRun : public testing::Test {
protected:
  void TearDown() override {
    close();
    EXPECT_EQ(liveObjects(), 0U);
  }

  void addEveryKindOfStep(DType type = DType::F32) {
    builder.addMatmul(type, {.batch = 2, .bias = true});
    builder.addConv(type, {.input = {1, 8, 3, 3}, .bias = true});
    builder.addScale(
        builder.addView(PlanBuilder::Role::Input, DType::F32, {70}), 2);
  }

  Status load() {
    close();
    auto created = createCudaBackend();
    AMP_TRY(created.status());
    backend = std::move(*created);
    auto loaded = backend->load(builder.share());
    AMP_TRY(loaded.status());
    executable = std::move(*loaded);
    return {};
  }

  void close() {
    executable.reset();
    backend.reset();
  }

  Status run() { return executable->run(builder.randomInputs()).status(); }

  /// What the double has logged since the last call.
  std::string takeLog() {
    std::string text = readBytes(logPath);
    writeBytes(logPath, "");
    return text;
  }

  /// The lines of a log that match a regular expression.
  static size_t countLines(const std::string &text,
                           const std::string &pattern) {
    std::istringstream lines(text);
    size_t count = 0;
    for (std::string line; std::getline(lines, line);)
      count += testing::Value(line, testing::ContainsRegex(pattern));
    return count;
  }

  /// Runs a kernel that reads far past its buffer, between two good steps.
  void expectFault(const testing::Matcher<Status> &report) {
    builder.addMatmul(DType::F16);
    KernelStep &kernel = builder.addScale(
        builder.addView(PlanBuilder::Role::Input, DType::F32, {4}), 2);
    kernel.scalars[0] = 1 << 20;
    kernel.grid[0] = 1 << 14;
    builder.addMatmul(DType::F16);
    ASSERT_THAT(load(), succeeds());
    EXPECT_THAT(run(), report);
    EXPECT_THAT(run(), failsWith("cannot be used again", "ILLEGAL_ADDRESS"));
    EXPECT_THAT(backend->load(builder.share()).status(),
                failsWith("cannot be used again"));
    findInDouble<void()>("ampDoubleClearFault")();
  }

  static size_t liveObjects() {
    return findInDouble<size_t()>("ampDoubleLiveObjects")();
  }

  TemporaryFolder folder;
  std::filesystem::path logPath = folder.path / "log";
  ScopedVariable libraries{"AMP_CUDA_LIBRARY_PATH", AMP_CUDA_DOUBLE};
  ScopedVariable cache{"AMP_CACHE_DIR", folder.path / "cache"};
  ScopedVariable log{"AMP_DOUBLE_LOG", logPath};
  PlanBuilder builder{{DeviceKind::Cuda, 75}};
  std::unique_ptr<Backend> backend;
  std::unique_ptr<Executable> executable;
};

} // namespace amp::rt::test
