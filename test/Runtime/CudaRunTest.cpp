// How the CUDA back end drives the device, and what it does when a call fails.
#include "Cuda/Symbols.h"
#include "Support/Reference.h"
#include "Support/Testing.h"

#include <dlfcn.h>

namespace amp::rt::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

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
  ScopedVariable log{"AMP_DOUBLE_LOG", logPath};
  PlanBuilder builder{{DeviceKind::Cuda, 75}};
  std::unique_ptr<Backend> backend;
  std::unique_ptr<Executable> executable;
};

TEST_F(CudaRun, IsEagerThenCapturedThenOneGraphLaunch) {
  addEveryKindOfStep();
  ASSERT_THAT(load(), succeeds());
  EXPECT_TRUE(runsCorrectly(*executable, builder));
  EXPECT_THAT(takeLog(), AllOf(HasSubstr("cuLaunchKernel"),
                               Not(HasSubstr("cuGraphLaunch"))));
  EXPECT_TRUE(runsCorrectly(*executable, builder));
  EXPECT_THAT(takeLog(), HasSubstr("cuGraphLaunch"));
  EXPECT_TRUE(runsCorrectly(*executable, builder));
  EXPECT_THAT(takeLog(), testing::MatchesRegex("cuGraphLaunch nodes=[0-9]+\n"));
  EXPECT_THAT(executable->notes(), IsEmpty());
}

TEST_F(CudaRun, StaysEagerWhenTheCaptureFails) {
  addEveryKindOfStep();
  // The second call of each library is the one that is being captured.
  for (const char *call : {"cuStreamBeginCapture", "cuStreamEndCapture",
                           "cuGraphInstantiateWithFlags", "cublasLtMatmul:2",
                           "cudnnBackendExecute:2", "cuLaunchKernel:2"}) {
    SCOPED_TRACE(call);
    ScopedVariable failure("AMP_DOUBLE_FAIL", call);
    ASSERT_THAT(load(), succeeds());
    for (int i = 0; i < 3; ++i)
      EXPECT_TRUE(runsCorrectly(*executable, builder));
    EXPECT_THAT(takeLog(), Not(HasSubstr("cuGraphLaunch")));
    EXPECT_THAT(executable->notes(),
                ElementsAre(HasSubstr("not as a CUDA Graph")));
  }
}

TEST_F(CudaRun, SyncModeNeverCaptures) {
  ScopedVariable sync("AMP_CUDA_SYNC", "1");
  addEveryKindOfStep();
  ASSERT_THAT(load(), succeeds());
  for (int i = 0; i < 3; ++i)
    EXPECT_TRUE(runsCorrectly(*executable, builder));
  EXPECT_THAT(takeLog(), Not(HasSubstr("cuGraphLaunch")));
  EXPECT_THAT(executable->notes(), IsEmpty());
}

TEST_F(CudaRun, AFaultSuggestsSyncMode) {
  expectFault(failsWith("ILLEGAL_ADDRESS", "AMP_CUDA_SYNC=1"));
}

TEST_F(CudaRun, SyncModeNamesTheStepAtFault) {
  ScopedVariable sync("AMP_CUDA_SYNC", "1");
  expectFault(failsWith("step 1 'scale'", "ILLEGAL_ADDRESS"));
}

TEST_F(CudaRun, ARefusedLaunchNamesItsStepAndSpoilsNothing) {
  addEveryKindOfStep();
  for (auto [call, step] : {std::pair("cublasLtMatmul:1", "step 0 'dense'"),
                            {"cudnnBackendExecute:1", "step 1 'conv'"},
                            {"cuLaunchKernel:1", "step 2 'scale'"}}) {
    ScopedVariable failure("AMP_DOUBLE_FAIL", call);
    ASSERT_THAT(load(), succeeds());
    EXPECT_THAT(run(), failsWith(step));
    EXPECT_TRUE(runsCorrectly(*executable, builder));
  }
}

TEST_F(CudaRun, EveryFailingCallIsReportedAndLeaksNothing) {
#define AMP_NAME(name) #name,
  const std::vector<std::string> calls = {AMP_DRIVER_SYMBOLS(
      AMP_NAME) AMP_CUBLASLT_SYMBOLS(AMP_NAME) AMP_CUDNN_SYMBOLS(AMP_NAME)};
#undef AMP_NAME
  addEveryKindOfStep();
  for (const std::string &call : calls) {
    // Releasing and describing errors have no failure to report, and a capture
    // has its fallback.
    if (testing::Value(call, testing::ContainsRegex(
                                 "Destroy|Free|Unload|Release|Pop|Error|"
                                 "StatusName|Capture|Instantiate")))
      continue;
    SCOPED_TRACE(call);
    {
      ScopedVariable failure("AMP_DOUBLE_FAIL", call);
      Status status = load();
      for (int i = 0; i < 2 && status.ok(); ++i)
        status = run();
      EXPECT_FALSE(status.ok());
    }
    close();
    ASSERT_EQ(liveObjects(), 0U);
  }
}

TEST_F(CudaRun, BadPtxComesWithTheCompilersLog) {
  addEveryKindOfStep();
  builder.plan.ptx += ".extern .func undefined_function();\n";
  EXPECT_THAT(load(),
              failsWith("compiling PTX", "INVALID_PTX", "undefined_function"));
}

TEST_F(CudaRun, F32UsesTf32OnlyWhenAsked) {
  addEveryKindOfStep();
  for (bool tf32 : {false, true}) {
    builder.plan.tf32 = tf32;
    ASSERT_THAT(load(), succeeds());
    ASSERT_THAT(run(), succeeds());
    std::string compute = tf32 ? "[^\n]*compute=tf32" : "[^\n]*compute=f32";
    EXPECT_THAT(takeLog(),
                AllOf(testing::ContainsRegex("cublasLtMatmul" + compute),
                      testing::ContainsRegex("cudnnBackendExecute" + compute),
                      Not(HasSubstr("winograd"))));
  }
}

TEST_F(CudaRun, LowConvolutionsUseTensorCores) {
  addEveryKindOfStep(DType::F16);
  ASSERT_THAT(load(), succeeds());
  ASSERT_THAT(run(), succeeds());
  EXPECT_THAT(takeLog(), HasSubstr("engine=tensor-core"));
}

TEST_F(CudaRun, ConvolutionsShareAPlanOnlyWhenAlike) {
  for (int repeat = 0; repeat < 2; ++repeat)
    for (const ConvSpec &spec : {ConvSpec{},
                                 {.bias = true},
                                 {.residual = true},
                                 {.offset = 1},
                                 {.activation = Activation::Relu},
                                 {.padsBefore = {1, 0}},
                                 {.padsAfter = {1, 0}}})
      builder.addConv(DType::F16, spec);
  ASSERT_THAT(load(), succeeds());
  EXPECT_TRUE(runsCorrectly(*executable, builder));
}

TEST_F(CudaRun, APlanForANewerCardIsRefused) {
  builder.plan.target.sm = 90;
  EXPECT_THAT(load(), failsWith("compiled for sm_90", "--target sm_80"));
}

TEST_F(CudaRun, Bf16NeedsAmpere) {
  ScopedVariable sm("AMP_DOUBLE_SM", "75");
  addEveryKindOfStep(DType::BF16);
  EXPECT_THAT(load(), failsWith("step 0 'dense'", "need sm_80", "--dtype f16"));
  std::swap(builder.plan.steps[0], builder.plan.steps[1]);
  EXPECT_THAT(load(), failsWith("step 0 'conv'", "need sm_80"));
}

} // namespace
} // namespace amp::rt::test
