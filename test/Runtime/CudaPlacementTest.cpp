// Inputs and outputs that lie on the GPU.
#include "Cuda/Transfers.h"
#include "Support/CudaFixture.h"

namespace amp::rt::test {
namespace {

class CudaPlacement : public CudaRun {
protected:
  void SetUp() override {
    addEveryKindOfStep();
    ASSERT_THAT(load(), succeeds());
  }

  /// The inputs whose bits are set in `chosen` go to the GPU.
  std::vector<PlacedTensor> place(const std::vector<Tensor> &inputs,
                                  unsigned chosen) {
    std::vector<PlacedTensor> placed(inputs.begin(), inputs.end());
    for (size_t i = 0; i < inputs.size(); ++i)
      if (chosen >> i & 1)
        placed[i] = *backend->upload(inputs[i]);
    return placed;
  }

  /// Expects what a run from the host gives.
  void expectOutputs(const Expected<std::vector<PlacedTensor>> &got,
                     const std::vector<Tensor> &inputs, bool onDevice) {
    ASSERT_THAT(got.status(), succeeds());
    // Outputs on the GPU must not be the arena, which this run overwrites.
    ASSERT_THAT(run(), succeeds());
    std::vector<Tensor> fetched;
    for (const PlacedTensor &output : *got)
      fetched.push_back(
          onDevice ? *backend->download(std::get<DeviceTensor>(output), nullptr)
                   : std::get<Tensor>(output));
    std::vector<Tensor> wanted = *executable->run(inputs);
    ASSERT_EQ(fetched.size(), wanted.size());
    for (size_t i = 0; i < wanted.size(); ++i)
      EXPECT_EQ(std::tie(fetched[i].type, fetched[i].dims, fetched[i].data),
                std::tie(wanted[i].type, wanted[i].dims, wanted[i].data));
  }
};

TEST_F(CudaPlacement, AnyInputAndTheOutputsMayBeOnTheGpu) {
  for (int pass = 0; pass < 2; ++pass) {
    for (unsigned chosen = 0; chosen < 16; ++chosen) {
      SCOPED_TRACE(chosen);
      std::vector<Tensor> inputs = builder.randomInputs();
      bool keeps = chosen >= 8;
      expectOutputs(
          executable->runPlaced(place(inputs, chosen), {.keepsOutputs = keeps}),
          inputs, keeps);
    }
  }
  EXPECT_THAT(executable->notes(), testing::IsEmpty());
}

TEST_F(CudaPlacement, ARunIsOneGraphLaunchAndNeverTouchesTheHost) {
  for (int run = 0; run < 3; ++run) {
    std::vector<PlacedTensor> inputs = place(builder.randomInputs(), 7);
    takeLog();
    ASSERT_THAT(executable->runPlaced(inputs, {.keepsOutputs = true}).status(),
                succeeds());
    std::string calls = takeLog();
    EXPECT_EQ(countLines(calls, "HtoD|DtoH"), 0U);
    if (run == 2)
      EXPECT_THAT(calls, testing::MatchesRegex(
                             "(cuMemcpyDtoD[^\n]*\n){3}cuGraphLaunch nodes=3\n"
                             "(cuMemcpyDtoD[^\n]*\n){3}"));
  }
}

TEST_F(CudaPlacement, ARunWaitsForTheStreamThatMakesItsInputs) {
  // The caller has a stream of its own in the same primary context.
  auto caller = cuda::Device::open(*cuda::DriverApi::open());
  ASSERT_THAT(caller.status(), succeeds());
  cuda::Device &other = **caller;
  for (int run = 0; run < 3; ++run) {
    std::vector<Tensor> inputs = builder.randomInputs();
    std::vector<PlacedTensor> placed = place(builder.randomInputs(), 7);
    {
      cuda::Device::Scope scope(other);
      for (size_t i = 0; i < inputs.size(); ++i)
        ASSERT_EQ(other.driver.cuMemcpyHtoDAsync(
                      cuda::addressOf(std::get<DeviceTensor>(placed[i])),
                      inputs[i].data.data(), inputs[i].data.size(),
                      other.stream()),
                  CUDA_SUCCESS);
    }
    if (run == 2)
      EXPECT_EQ(
          backend->download(std::get<DeviceTensor>(placed[0]), other.stream())
              ->data,
          inputs[0].data);
    expectOutputs(executable->runPlaced(placed, {other.stream()}), inputs,
                  /*onDevice=*/false);
  }
}

TEST_F(CudaPlacement, OutputsOutliveTheirBackEnd) {
  std::vector<Tensor> inputs = builder.randomInputs();
  auto outputs =
      executable->runPlaced(place(inputs, 0), {.keepsOutputs = true});
  ASSERT_THAT(load(), succeeds());
  expectOutputs(outputs, inputs, /*onDevice=*/true);
}

TEST_F(CudaPlacement, WrongInputsAreNamedAndSpoilNothing) {
  std::vector<Tensor> inputs = builder.randomInputs();
  std::vector<PlacedTensor> placed = place(inputs, 7);
  auto runWith = [&](const DeviceTensor &last) {
    std::vector<PlacedTensor> changed = {placed[0], placed[1], last};
    return executable->runPlaced(changed, {}).status();
  };
  const auto &good = std::get<DeviceTensor>(placed[2]);
  const std::string input = "input '" + builder.plan.inputs[2].name + "'";
  EXPECT_THAT(runWith({DType::F16, good.dims, good.data}),
              failsWith(input, "is f16 70"));
  EXPECT_THAT(
      runWith({good.type, good.dims, {good.data, inputs[2].data.data()}}),
      failsWith(input, "does not lie in GPU memory"));
  void *shifted = cuda::toPointer(cuda::addressOf(good) + 4);
  EXPECT_THAT(runWith({good.type, good.dims, {good.data, shifted}}),
              failsWith(input, "does not lie in GPU memory"));
  expectOutputs(executable->runPlaced(placed, {}), inputs, /*onDevice=*/false);
}

TEST_F(CudaPlacement, AnArrayOnAnotherGpuIsRefused) {
  cuda::DriverApi driver = *cuda::DriverApi::open();
  driver.cuPointerGetAttribute = [](void *card, CUpointer_attribute,
                                    CUdeviceptr) {
    *static_cast<int *>(card) = 1;
    return CUDA_SUCCESS;
  };
  EXPECT_THAT(
      cuda::checkOnDevice(**cuda::Device::open(driver), {DType::F32, {4}}),
      failsWith("is on GPU 1", "runs on GPU 0"));
}

} // namespace
} // namespace amp::rt::test
