// One suite for every back end. CUDA runs on the double, with and without the
// libraries' fusions.
#include "Support/Cases.h"
#include "Support/Reference.h"
#include "Support/Testing.h"

#include <cmath>
#include <thread>

namespace amp::rt::test {
namespace {

using Role = PlanBuilder::Role;

class BackendTest : public testing::TestWithParam<std::string> {
protected:
  void SetUp() override {
    auto created =
        GetParam() == "Cpu" ? createCpuBackend(2) : createCudaBackend();
    ASSERT_THAT(created.status(), succeeds());
    backend = std::move(*created);
  }

  PlanBuilder newPlan() { return PlanBuilder(backend->target()); }

  /// On CUDA the three runs are eager, captured and replayed.
  void expectCorrect(PlanBuilder &builder, bool roundsSums = false) {
    auto executable = backend->load(builder.share());
    ASSERT_THAT(executable.status(), succeeds());
    for (int run = 0; run < 3; ++run)
      ASSERT_TRUE(runsCorrectly(**executable, builder, roundsSums))
          << "run " << run;
    notes = (*executable)->notes();
    EXPECT_THAT(notes,
                testing::Each(testing::HasSubstr("a kernel of its own")));
  }

  bool unfused = GetParam() == "CudaUnfused";
  ScopedVariable libraries{"AMP_CUDA_LIBRARY_PATH", AMP_CUDA_DOUBLE};
  TemporaryFolder folder;
  ScopedVariable cache{"AMP_CACHE_DIR", folder.path};
  ScopedVariable fusion{"AMP_DOUBLE_NO_FUSION", unfused ? "1" : "0"};
  std::unique_ptr<Backend> backend;
  std::vector<std::string> notes;
};

TEST_P(BackendTest, Matmuls) {
  for (const auto &[name, spec] : matmulCases()) {
    for (DType type : {DType::F16, DType::BF16, DType::F32, DType::F64}) {
      SCOPED_TRACE(name + " in " + std::string(toString(type)));
      PlanBuilder builder = newPlan();
      builder.addMatmul(type, spec);
      expectCorrect(builder);
    }
  }
}

TEST_P(BackendTest, Convolutions) {
  for (const auto &[name, spec] : convCases()) {
    for (DType type : {DType::F16, DType::BF16, DType::F32}) {
      SCOPED_TRACE(name + " in " + std::string(toString(type)));
      PlanBuilder builder = newPlan();
      builder.addConv(type, spec);
      expectCorrect(builder, /*roundsSums=*/unfused);
    }
  }
}

TEST_P(BackendTest, Attention) {
  for (bool fusable : {true, false}) {
    for (const auto &[name, spec] :
         fusable ? fusableAttentionCases() : otherAttentionCases()) {
      for (DType type : {DType::F16, DType::BF16, DType::F32}) {
        SCOPED_TRACE(name + " in " + std::string(toString(type)));
        PlanBuilder builder = newPlan();
        builder.addAttention(type, spec);
        expectCorrect(builder);
        bool isSlow = unfused || !fusable || type == DType::F32;
        EXPECT_EQ(notes.size(), GetParam() != "Cpu" && isSlow ? 1U : 0U);
      }
    }
  }
}

TEST_P(BackendTest, NanSpoilsItsOwnRowOfAttention) {
  PlanBuilder builder = newPlan();
  builder.addAttention(DType::F16, {.batch = 1,
                                    .heads = 1,
                                    .queries = 3,
                                    .biasVaries = {false, false, true},
                                    .mask = [](int64_t row, int64_t key) {
                                      if (row != 1 && key == 2)
                                        return NAN;
                                      return row == 2 ? -INFINITY : 0;
                                    }});
  auto executable = backend->load(builder.share());
  ASSERT_THAT(executable.status(), succeeds());
  auto outputs = (*executable)->run(builder.randomInputs());
  ASSERT_THAT(outputs.status(), succeeds());
  std::array<float, 24> values = {};
  convertElements(DType::F16, outputs->front().data.data(), DType::F32,
                  values.data(), values.size());
  for (size_t i = 0; i < values.size(); ++i)
    EXPECT_EQ(std::isnan(values[i]), i / 8 != 1) << i;
}

TEST_P(BackendTest, SomeActivationsAreForTheCpuAlone) {
  for (Activation activation : {Activation::GeluErf, Activation::Relu6,
                                Activation::Swish, Activation::HardSwish}) {
    for (DType type : {DType::F16, DType::BF16, DType::F32}) {
      SCOPED_TRACE(std::string(kActivations[static_cast<int>(activation)]) +
                   " in " + std::string(toString(type)));
      PlanBuilder builder = newPlan();
      // The sums reach past -3 and 6, where these functions bend.
      builder.addMatmul(type, {.activation = activation, .alpha = 4});
      builder.addMatmul(
          type, {.bias = true, .residual = true, .activation = activation});
      builder.addConv(
          type, {.bias = true, .residual = true, .activation = activation});
      builder.addConv(type, {.filter = {8, 1, 3, 3}, .activation = activation});
      if (GetParam() == "Cpu")
        expectCorrect(builder);
      else
        EXPECT_THAT(backend->load(builder.share()).status(),
                    failsWith("for the CPU alone"));
    }
  }
}

TEST_P(BackendTest, AProfileTimesEachStepAndLeavesRunsAlone) {
  PlanBuilder builder = newPlan();
  builder.addMatmul(DType::F16, {.bias = true});
  builder.addAttention(DType::F16);
  auto executable = backend->load(builder.share());
  ASSERT_THAT(executable.status(), succeeds());
  for (int run = 0; run < 3; ++run) {
    auto times = (*executable)->profile(builder.randomInputs());
    ASSERT_THAT(times.status(), succeeds());
    EXPECT_THAT(*times, testing::ElementsAre(testing::Gt(0), testing::Gt(0)));
    EXPECT_TRUE(runsCorrectly(**executable, builder));
  }
  EXPECT_THAT((*executable)->profile({}).status(), failsWith("but got 0"));
}

TEST_P(BackendTest, EpiloguesAreFusedWhereTheLibraryCan) {
  PlanBuilder builder = newPlan();
  builder.addMatmul(DType::F16, matmulCases().at("Everything"));
  builder.addConv(DType::F16, convCases().at("Everything"));
  expectCorrect(builder, /*roundsSums=*/unfused);
  EXPECT_EQ(notes.size(), unfused ? 2U : 0U);
}

TEST_P(BackendTest, BatchesBeyondOneGrid) {
  PlanBuilder builder = newPlan();
  builder.addMatmul(DType::F32,
                    {.batch = 65600, .m = 1, .k = 1, .n = 1, .residual = true});
  expectCorrect(builder);
}

TEST_P(BackendTest, StepsFeedEachOther) {
  PlanBuilder builder = newPlan();
  View image = builder.addConv(DType::F32, {.bias = true}).out;
  builder.addMatmul(DType::F32, {.m = 40, .k = 16, .bias = true}).lhs = {
      image.buffer, DType::F32, 0, {1, 40, 16}, {0, 16, 1}};
  builder.addScale(std::get<MatmulStep>(builder.plan.steps.back().work).out,
                   -4);
  builder.addScale(builder.addView(Role::Constant, DType::F32, {100}, {}, 3),
                   2);
  expectCorrect(builder, /*roundsSums=*/unfused);
}

TEST_P(BackendTest, AStepLeavesTheGapsInItsResultAlone) {
  PlanBuilder builder = newPlan();
  MatmulStep left = builder.addMatmul(
      DType::F16, {.outStrides = {0, 32, 1}, .offset = 16, .bias = true});
  left.out.offset = 0;
  left.alpha = -1;
  builder.plan.steps.push_back({"left", left});
  expectCorrect(builder);
}

TEST_P(BackendTest, OutputsMayBeInputsConstantsOrEmpty) {
  PlanBuilder builder = newPlan();
  Plan &plan = builder.plan;
  builder.addView(Role::Input, DType::F32, {3});
  BufferId constant = builder.addView(Role::Constant, DType::F16, {1}).buffer;
  plan.buffers.emplace_back();
  plan.inputs.push_back({"nothing", DType::I64, {0}, constant + 1});
  plan.outputs = {
      plan.inputs[0], {"scalar", DType::F16, {}, constant}, plan.inputs[1]};
  auto executable = backend->load(builder.share());
  ASSERT_THAT(executable.status(), succeeds());
  for (int run = 0; run < 3; ++run) {
    std::vector<Tensor> inputs = builder.randomInputs();
    auto outputs = (*executable)->run(inputs);
    ASSERT_THAT(outputs.status(), succeeds());
    EXPECT_EQ(outputs->at(0).data, inputs[0].data);
    EXPECT_THAT(
        outputs->at(1).data,
        testing::ElementsAreArray(plan.buffers[constant].constant.get(), 2));
    EXPECT_EQ(outputs->at(2).type, DType::I64);
    EXPECT_EQ(outputs->at(2).dims, Dims{0});
  }
}

TEST_P(BackendTest, AnEmptyPlanRuns) {
  PlanBuilder builder = newPlan();
  expectCorrect(builder);
}

TEST_P(BackendTest, ThreadsMayShareAnExecutable) {
  PlanBuilder builder = newPlan();
  builder.addMatmul(DType::F16, {.bias = true});
  auto executable = backend->load(builder.share());
  ASSERT_THAT(executable.status(), succeeds());
  auto runOften = [&](PlanBuilder own) {
    for (int run = 0; run < 20; ++run)
      EXPECT_TRUE(runsCorrectly(**executable, own));
  };
  std::jthread first(runOften, builder);
  builder.randomInputs();
  std::jthread second(runOften, builder);
}

TEST_P(BackendTest, PeakBytesCoverTheArenaAndTheConstants) {
  PlanBuilder builder = newPlan();
  builder.addScale(builder.addView(Role::Constant, DType::F32, {1024}), 2);
  auto executable = backend->load(builder.share());
  ASSERT_THAT(executable.status(), succeeds());
  EXPECT_GE((*executable)->peakBytes(), 2 * 4096);
}

TEST_P(BackendTest, WrongInputsAreNamed) {
  PlanBuilder builder = newPlan();
  builder.addMatmul(DType::F16);
  auto executable = backend->load(builder.share());
  ASSERT_THAT(executable.status(), succeeds());
  auto runWith = [&](const Tensor &input) {
    return (*executable)->run({&input, 1}).status();
  };
  EXPECT_THAT((*executable)->run({}).status(),
              failsWith("expected 1 inputs, but got 0"));
  EXPECT_THAT(runWith({DType::F32, {120}}),
              failsWith("input 'b0' is f32 120", "f16 120"));
  EXPECT_THAT(runWith({DType::F16, {5, 24}}),
              failsWith("input 'b0' is f16 5x24"));
  EXPECT_THAT(runWith({DType::F16, {120}}),
              failsWith("input 'b0' holds 0 bytes"));
}

TEST_P(BackendTest, WrongPlansAreRefused) {
  PlanBuilder builder = newPlan();
  builder.addScale(builder.addView(Role::Input, DType::F32, {4}), 2).symbol =
      "absent";
  auto load = [&] { return backend->load(builder.share()).status(); };
  EXPECT_THAT(load(), failsWith("step 0 'scale'", "'absent'"));
  builder.plan.arenaSize = int64_t{1} << 55;
  EXPECT_THAT(load(), failsWith("memory"));
  builder.plan.arenaSize = 0;
  EXPECT_THAT(load(), failsWith("invalid plan"));
  builder.plan.target =
      GetParam() == "Cpu" ? Target{DeviceKind::Cuda, 80} : Target();
  EXPECT_THAT(load(), failsWith("the plan was compiled for"));
}

INSTANTIATE_TEST_SUITE_P(, BackendTest,
                         testing::Values("Cpu", "Cuda", "CudaUnfused"),
                         [](const auto &info) { return info.param; });

} // namespace
} // namespace amp::rt::test
