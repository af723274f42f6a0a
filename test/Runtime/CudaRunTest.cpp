// How the CUDA back end drives the device, and what it does when a call fails.
#include "Cuda/Symbols.h"
#include "Support/CudaFixture.h"

namespace amp::rt::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

TEST_F(CudaRun, IsEagerThenCapturedThenOneGraphLaunch) {
  addEveryKindOfStep();
  ASSERT_THAT(load(), succeeds());
  EXPECT_TRUE(runsCorrectly(*executable, builder));
  EXPECT_THAT(takeLog(), AllOf(HasSubstr("cuLaunchKernel"),
                               Not(HasSubstr("cuGraphLaunch"))));
  EXPECT_TRUE(runsCorrectly(*executable, builder));
  std::string captured = takeLog();
  EXPECT_THAT(captured, HasSubstr("cuGraphLaunch"));
  EXPECT_EQ(countLines(captured, "memory=pinned"),
            builder.plan.inputs.size() + builder.plan.outputs.size());
  EXPECT_THAT(captured, Not(HasSubstr("memory=pageable")));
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
  auto runOnDevice = [&] {
    std::vector<PlacedTensor> inputs;
    for (const Tensor &input : builder.randomInputs()) {
      Expected<DeviceTensor> uploaded = backend->upload(input);
      AMP_TRY(uploaded.status());
      inputs.emplace_back(*uploaded);
    }
    return executable->runPlaced(inputs, {}).status();
  };
  for (const std::string &call : calls) {
    // Releasing and describing errors have no failure to report, and a capture
    // has its fallback.
    if (testing::Value(call, testing::ContainsRegex(
                                 "Destroy|Free|Unload|Release|Pop|Error|"
                                 "StatusName|Capture|Instantiate|Lt.*Version|"
                                 "cudnnGetVersion")))
      continue;
    SCOPED_TRACE(call);
    {
      ScopedVariable failure("AMP_DOUBLE_FAIL", call);
      Status status = load();
      for (int i = 0; i < 2 && status.ok(); ++i)
        status = run();
      if (status.ok())
        status = executable->profile(builder.randomInputs()).status();
      if (status.ok())
        status = runOnDevice();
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

TEST_F(CudaRun, LayersShareOneCopyOfTheirMask) {
  AttentionSpec masked{.biasVaries = {true, false, false}};
  auto mask = builder.addAttention(DType::F16, masked).bias;
  builder.addMatmul(DType::F16);
  builder.addAttention(DType::F16, {.scale = 2}).bias = mask;
  builder.addAttention(DType::F16,
                       {.keys = 20, .biasVaries = {true, true, true}});
  builder.addAttention(DType::F16).bias = mask;
  ASSERT_THAT(load(), succeeds());
  takeLog();
  EXPECT_TRUE(runsCorrectly(*executable, builder));
  std::string calls = takeLog();
  EXPECT_EQ(countLines(calls, "ops=attention"), 4U);
  EXPECT_EQ(countLines(calls, "amp_tame_mask"), 3U);
}

TEST_F(CudaRun, AMaskIsCopiedAgainOnceAStepHasWrittenIt) {
  MatmulStep writer = builder.addMatmul(DType::F32, {.n = 7});
  View mask{writer.out.buffer, DType::F32, 0, {2, 3, 5, 7}, {0, 0, 7, 1}};
  builder.addAttention(DType::F16).bias = mask;
  builder.plan.steps.push_back({"again", writer});
  builder.addAttention(DType::F16).bias = mask;
  ASSERT_THAT(load(), succeeds());
  EXPECT_TRUE(runsCorrectly(*executable, builder));
  EXPECT_EQ(countLines(takeLog(), "amp_tame_mask"), 2U);
}

TEST_F(CudaRun, AttentionIsUnfusedBeforeAmpere) {
  ScopedVariable sm("AMP_DOUBLE_SM", "75");
  builder.addAttention(DType::F16);
  ASSERT_THAT(load(), succeeds());
  EXPECT_TRUE(runsCorrectly(*executable, builder));
  EXPECT_THAT(takeLog(), HasSubstr("cublasLtMatmul in=f16 out=f32"));
  EXPECT_THAT(executable->notes(),
              ElementsAre(AllOf(HasSubstr("step 0 'attention'"),
                                HasSubstr("older than sm_80"))));
}

TEST_F(CudaRun, UnfusedAttentionHoldsOnlySomeOfItsScores) {
  builder.addAttention(
      DType::F16,
      {.batch = 1, .queries = 9000, .keys = 9000, .depth = 1, .width = 1});
  ASSERT_THAT(load(), succeeds());
  // All of them would take 1.4 GB.
  EXPECT_LT(executable->peakBytes(), 256 << 20);
}

TEST_F(CudaRun, AProfileGivesEachStepItsOwnTime) {
  ScopedVariable times("AMP_DOUBLE_TIMES", "3");
  addEveryKindOfStep(DType::F16);
  builder.addAttention(DType::F16, {.biasVaries = {true, false, false}});
  ASSERT_THAT(load(), succeeds());
  auto measured = executable->profile(builder.randomInputs());
  ASSERT_THAT(measured.status(), succeeds());
  EXPECT_THAT(*measured, ElementsAre(3, 3, 0.25, 3.25));
}

TEST_F(CudaRun, AnNvtxToolSeesEachStepsName) {
  addEveryKindOfStep();
  {
    ScopedVariable absent("NVTX_INJECTION64_PATH", folder.path / "absent.so");
    ASSERT_THAT(load(), succeeds());
    ASSERT_THAT(run(), succeeds());
    EXPECT_THAT(takeLog(), Not(HasSubstr("nvtx")));
  }
  ScopedVariable tool("NVTX_INJECTION64_PATH",
                      AMP_CUDA_DOUBLE "/libnvtx-tool.so");
  ASSERT_THAT(load(), succeeds());
  ASSERT_THAT(run(), succeeds());
  EXPECT_THAT(
      takeLog(),
      testing::ContainsRegex(
          "nvtxRangePush dense\ncublasLtMatmul[^\n]*\nnvtxRangePop\n"
          "nvtxRangePush conv\ncudnnBackendExecute[^\n]*\nnvtxRangePop\n"
          "nvtxRangePush scale\ncuLaunchKernel[^\n]*\nnvtxRangePop\n"));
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
