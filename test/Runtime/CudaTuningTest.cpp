// Which of the libraries' candidates run, and when they are timed.
#include "Support/CudaFixture.h"

namespace amp::rt::test {
namespace {

namespace fs = std::filesystem;

class CudaTuning : public CudaRun {
protected:
  CudaTuning() {
    builder.addMatmul(DType::F16, {.bias = true});
    builder.addConv(DType::F16, {.bias = true});
  }

  /// Loads the plan on a new back end, and counts the candidates it timed.
  size_t countTrials() {
    takeLog();
    EXPECT_THAT(load(), succeeds());
    return countLines(takeLog(), "amp_delay");
  }

  /// Expects every library call of a run to be that candidate.
  void expectWinner(int candidate) {
    takeLog();
    EXPECT_TRUE(runsCorrectly(*executable, builder));
    EXPECT_EQ(countLines(takeLog(), "candidate=" + std::to_string(candidate)),
              builder.plan.steps.size());
  }

  std::vector<fs::path> entries() const {
    std::vector<fs::path> files;
    for (const auto &entry :
         fs::recursive_directory_iterator(folder.path / "cache"))
      if (entry.is_regular_file())
        files.push_back(entry.path());
    return files;
  }

  ScopedVariable times{"AMP_DOUBLE_TIMES", "3,2,1,4"};
};

TEST_F(CudaTuning, TheFastestWinsAndIsRemembered) {
  EXPECT_EQ(countTrials(), 8U);
  expectWinner(2);
  ScopedVariable changed("AMP_DOUBLE_TIMES", "1,2,3,4");
  EXPECT_EQ(countTrials(), 0U);
  expectWinner(2);
}

TEST_F(CudaTuning, ANearTieGoesToTheBetterRanked) {
  ScopedVariable close("AMP_DOUBLE_TIMES", "2,1,0.99");
  countTrials();
  expectWinner(1);
}

TEST_F(CudaTuning, CanBeTurnedOff) {
  countTrials();
  ScopedVariable off("AMP_CUDA_TUNE", "0");
  EXPECT_EQ(countTrials(), 0U);
  expectWinner(0);
}

TEST_F(CudaTuning, EachProblemIsTimedOnceEvenWithNoCache) {
  ScopedVariable noCache("AMP_CACHE_MB", "0");
  builder.addMatmul(DType::F16, {.bias = true, .alpha = 2});
  builder.addConv(DType::F16, {.bias = true});
  EXPECT_EQ(countTrials(), 8U);
  expectWinner(2);
  ASSERT_THAT(backend->load(builder.share()).status(), succeeds());
  EXPECT_EQ(countLines(takeLog(), "amp_delay"), 0U);
  EXPECT_EQ(countTrials(), 8U);
}

TEST_F(CudaTuning, AnotherProblemIsTimedAgain) {
  countTrials();
  for (const MatmulSpec &spec : {MatmulSpec{},
                                 {.m = 6, .bias = true},
                                 {.rhsStrides = {0, 1, 24}, .bias = true},
                                 {.offset = 8, .bias = true},
                                 {.bias = true, .residual = true}}) {
    builder.addMatmul(DType::F16, spec);
    EXPECT_EQ(countTrials(), 4U);
  }
  for (const ConvSpec &spec :
       {ConvSpec{}, {.padsBefore = {1, 0}}, {.padsAfter = {1, 0}}}) {
    builder.addConv(DType::F16, spec);
    EXPECT_EQ(countTrials(), 4U);
  }
  expectWinner(2);
}

TEST_F(CudaTuning, AnotherCardOrLibraryIsTimedAgain) {
  countTrials();
  for (auto [name, value] :
       {std::pair("AMP_DOUBLE_SM", "89"), {"AMP_DOUBLE_PATCH", "1"}}) {
    ScopedVariable other(name, value);
    EXPECT_EQ(countTrials(), 8U);
  }
  EXPECT_EQ(countTrials(), 0U);
}

TEST_F(CudaTuning, AWinnerThatIsNoLongerOfferedCostsOnlyTime) {
  countTrials();
  ScopedVariable fewer("AMP_DOUBLE_TIMES", "2,1");
  EXPECT_EQ(countTrials(), 4U);
  expectWinner(1);
  EXPECT_EQ(countTrials(), 0U);
}

TEST_F(CudaTuning, ADamagedEntryCostsOnlyTime) {
  countTrials();
  ASSERT_EQ(entries().size(), 2U);
  for (const fs::path &entry : entries()) {
    std::string bytes = readBytes(entry);
    bytes.back() ^= 1;
    writeBytes(entry, bytes);
  }
  EXPECT_EQ(countTrials(), 8U);
  expectWinner(2);
  EXPECT_EQ(countTrials(), 0U);
}

TEST_F(CudaTuning, WithoutEventsTheFirstChoiceStandsAndIsNotStored) {
  {
    ScopedVariable failure("AMP_DOUBLE_FAIL", "cuEventElapsedTime");
    countTrials();
    expectWinner(0);
  }
  EXPECT_EQ(countTrials(), 8U);
}

TEST_F(CudaTuning, ACandidateThatIsRefusedLoses) {
  builder.plan = PlanBuilder(builder.plan.target).plan;
  builder.addMatmul(DType::F16);
  ScopedVariable failure("AMP_DOUBLE_FAIL", "cublasLtMatmul:1");
  ScopedVariable firstIsFastest("AMP_DOUBLE_TIMES", "1,3,2");
  countTrials();
  expectWinner(2);
}

TEST_F(CudaTuning, FasterEnginesThatLoseDigitsOrVaryNeverRun) {
  builder.addConv(DType::F32);
  ASSERT_THAT(load(), succeeds());
  EXPECT_EQ(countLines(takeLog(), "tf32|winograd|nondeterministic"), 0U);
  expectWinner(2);
}

TEST_F(CudaTuning, OnlyTwoEnginesAreCompiledForAGraph) {
  builder.plan = PlanBuilder(builder.plan.target).plan;
  builder.addAttention(DType::F16, {.biasVaries = {true, false, true}});
  EXPECT_EQ(countTrials(), 2U);
  expectWinner(1);
}

} // namespace
} // namespace amp::rt::test
