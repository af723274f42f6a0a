// What NVIDIA's real tools say with no GPU: cuDNN plans our graphs, and
// ptxas assembles our own kernels.
#include "Cuda/Epilogue.h"
#include "Support/Cases.h"
#include "Support/Testing.h"
#include "amp/Runtime/PlanFiles.h"

namespace amp::rt::test {
namespace {

using testing::HasSubstr;

/// A bottleneck block's last convolution in ResNet-50.
ConvSpec residualBlock() {
  return {.input = {8, 64, 56, 56},
          .filter = {256, 64, 1, 1},
          .bias = true,
          .residual = true,
          .activation = Activation::Relu};
}

CommandResult check(const PlanBuilder &builder, int sm,
                    bool precompiledOnly = false) {
  TemporaryFolder folder;
  EXPECT_THAT(savePlan(builder.plan, folder.path), succeeds());
  std::vector<std::string> command = {AMP_CUDNN_CHECK, folder.path,
                                      AMP_DEVICES "/sm" + std::to_string(sm) +
                                          ".json"};
  if (precompiledOnly)
    command.emplace_back("--precompiled-only");
  return runCommand(command);
}

class RealCudnn : public testing::TestWithParam<int> {
protected:
  PlanBuilder builder{{DeviceKind::Cuda, GetParam()}};
};

TEST_P(RealCudnn, PlansEveryCaseWithoutRuntimeCompilation) {
  for (const auto &[name, spec] : convCases()) {
    for (DType type : {DType::F16, DType::BF16, DType::F32}) {
      if (type == DType::BF16 && GetParam() < 80)
        continue;
      builder.addConv(type, spec);
      builder.plan.steps.back().name =
          name + " in " + std::string(toString(type));
    }
  }
  auto [exitStatus, output] =
      check(builder, GetParam(), /*precompiledOnly=*/true);
  EXPECT_EQ(exitStatus, 0) << output;
  EXPECT_THAT(output, HasSubstr("'BiasGelu in f16': planned, unfused"));
}

TEST_P(RealCudnn, FusesAResidualBlockOnTensorCores) {
  builder.addConv(DType::F16, residualBlock());
  builder.addConv(DType::F32, residualBlock());
  auto [exitStatus, output] = check(builder, GetParam());
  EXPECT_EQ(exitStatus, 0);
  EXPECT_THAT(output, HasSubstr("step 0 'conv': planned, fused, tensor cores"));
  EXPECT_THAT(output, testing::ContainsRegex(
                          "step 1 'conv': planned, [a-z]+, no tensor cores"));
}

TEST_P(RealCudnn, KeepsANarrowProjectionOnTensorCores) {
  builder.addConv(DType::F16, {.input = {64, 144, 56, 56},
                               .filter = {24, 144, 1, 1},
                               .bias = true,
                               .residual = true});
  EXPECT_THAT(check(builder, GetParam()).output,
              HasSubstr("fused, tensor cores"));
}

TEST_P(RealCudnn, FusesAttentionFromAmpereOn) {
  AttentionSpec bert{.batch = 8,
                     .heads = 12,
                     .queries = 128,
                     .keys = 128,
                     .depth = 64,
                     .width = 64,
                     .isMerged = true,
                     .biasVaries = {true, false, false}};
  AttentionSpec vit = bert;
  vit.batch = 1;
  vit.queries = vit.keys = 197;
  vit.biasVaries.clear();
  builder.addAttention(DType::F16, bert);
  builder.addAttention(DType::BF16, vit);
  for (const auto &[name, spec] : fusableAttentionCases()) {
    builder.addAttention(DType::F16, spec);
    builder.plan.steps.back().name = name;
  }
  size_t count = builder.plan.steps.size();
  auto [exitStatus, output] = check(builder, GetParam());
  EXPECT_EQ(exitStatus, 0);
  EXPECT_THAT(output,
              HasSubstr("\n" + std::to_string(GetParam() < 80 ? 0 : count) +
                        " of " + std::to_string(count) +
                        " attention steps fused"));
}

INSTANTIATE_TEST_SUITE_P(, RealCudnn, testing::Values(75, 80, 89, 90),
                         testing::PrintToStringParamName());

TEST(CudnnCheck, Tf32TakesTensorCores) {
  PlanBuilder builder({DeviceKind::Cuda, 80});
  builder.plan.tf32 = true;
  builder.addConv(DType::F32, residualBlock());
  EXPECT_THAT(check(builder, 80).output, HasSubstr("fused, tensor cores"));
}

TEST(CudnnCheck, FusesGeluByRuntimeCompilation) {
  PlanBuilder builder({DeviceKind::Cuda, 80});
  builder.addConv(DType::F16, convCases().at("BiasGelu"));
  EXPECT_THAT(check(builder, 80).output, HasSubstr("planned, fused"));
}

TEST(CudnnCheck, SaysWhyAttentionIsUnfused) {
  PlanBuilder builder({DeviceKind::Cuda, 80});
  builder.addAttention(DType::F32);
  builder.addAttention(DType::F16);
  auto [exitStatus, output] = check(builder, 80, /*precompiledOnly=*/true);
  EXPECT_EQ(exitStatus, 0);
  EXPECT_THAT(output, AllOf(HasSubstr("unfused attention: it is in f32"),
                            HasSubstr("0 of 2 attention steps fused")));
}

TEST(CudnnCheck, FailsOnAConvolutionThatDoesNotPlan) {
  PlanBuilder builder({DeviceKind::Cuda, 75});
  builder.addConv(DType::BF16);
  builder.addConv(DType::F16);
  auto [exitStatus, output] = check(builder, 75);
  EXPECT_EQ(exitStatus, 1);
  EXPECT_THAT(output, AllOf(HasSubstr("step 0 'conv': NOT PLANNED"),
                            HasSubstr("1 of 2 convolutions planned")));
}

TEST(CudnnCheck, NamesAMissingDescription) {
  auto [exitStatus, output] = check(PlanBuilder({DeviceKind::Cuda, 80}), 12);
  EXPECT_EQ(exitStatus, 1);
  EXPECT_THAT(output, HasSubstr("sm12.json"));
}

TEST(Ptxas, AssemblesTheRuntimesOwnKernels) {
  TemporaryFolder folder;
  for (const char *ptx :
       {cuda::kEpiloguePtx, cuda::kAttentionPtx, cuda::kDelayPtx}) {
    writeBytes(folder.path / "in.ptx", ptx);
    for (const char *chip : {"sm_75", "sm_90", "sm_120"}) {
      auto [exitStatus, output] = runCommand(
          {AMP_PTXAS, "--warn-on-spills", "--warning-as-error", "-arch", chip,
           folder.path / "in.ptx", "-o", folder.path / "out.cubin"});
      EXPECT_EQ(exitStatus, 0) << output;
    }
  }
}

} // namespace
} // namespace amp::rt::test
