#include "Tests/Fixture.h"

#include <cublasLt.h>

using namespace testing;

namespace {

struct Matrix {
  uint64_t rows, columns;
  int64_t ld;
  CUdeviceptr address = 0;
  cudaDataType type = CUDA_R_32F;
  int32_t batches = 1;
  int64_t batchStride = 0;
  int32_t order = CUBLASLT_ORDER_COL;
};

/// Starts as a valid product, which each test changes: [1 3; 2 4] * [5; 6].
class CublasLt : public DoubleTest {
protected:
  void SetUp() override {
    DoubleTest::SetUp();
    ASSERT_OK(cublasLtCreate(&handle));
    own(handle, cublasLtDestroy);
    reset();
  }

  void reset() {
    p = {};
    p.a = {2, 2, 2, upload({1, 2, 3, 4})};
    p.b = {2, 1, 2, upload({5, 6})};
    p.c = p.d = {2, 1, 2, allocate(8)};
    p.workspace = allocate(512);
  }

  void useType(cudaDataType type) {
    p.a.type = p.b.type = p.c.type = p.d.type = type;
  }

  cublasLtMatrixLayout_t layout(const Matrix &matrix) {
    cublasLtMatrixLayout_t result = nullptr;
    EXPECT_OK(cublasLtMatrixLayoutCreate(&result, matrix.type, matrix.rows,
                                         matrix.columns, matrix.ld));
    auto set = [&](cublasLtMatrixLayoutAttribute_t name, auto value) {
      EXPECT_OK(
          cublasLtMatrixLayoutSetAttribute(result, name, &value, sizeof value));
    };
    set(CUBLASLT_MATRIX_LAYOUT_ORDER, matrix.order);
    set(CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, matrix.batches);
    set(CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, matrix.batchStride);
    return own(result, cublasLtMatrixLayoutDestroy);
  }

  cublasStatus_t multiply() {
    cublasLtMatmulDesc_t desc = nullptr;
    EXPECT_OK(cublasLtMatmulDescCreate(&desc, p.compute, p.scale));
    own(desc, cublasLtMatmulDescDestroy);
    auto set = [&](cublasLtMatmulDescAttributes_t name, auto value) {
      EXPECT_OK(
          cublasLtMatmulDescSetAttribute(desc, name, &value, sizeof value));
    };
    set(CUBLASLT_MATMUL_DESC_TRANSA, p.transposeA);
    set(CUBLASLT_MATMUL_DESC_TRANSB, p.transposeB);
    set(CUBLASLT_MATMUL_DESC_EPILOGUE, p.epilogue);
    set(CUBLASLT_MATMUL_DESC_BIAS_POINTER, p.bias);

    cublasLtMatmulPreference_t preference = nullptr;
    EXPECT_OK(cublasLtMatmulPreferenceCreate(&preference));
    own(preference, cublasLtMatmulPreferenceDestroy);
    auto prefer = [&](cublasLtMatmulPreferenceAttributes_t name, auto value) {
      EXPECT_OK(cublasLtMatmulPreferenceSetAttribute(preference, name, &value,
                                                     sizeof value));
    };
    prefer(CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, uint64_t{256});
    prefer(CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK, p.schemes);
    prefer(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES, p.alignmentB);

    auto *a = layout(p.a), *b = layout(p.b), *c = layout(p.c), *d = layout(p.d);
    cublasLtMatmulHeuristicResult_t best{};
    if (cublasStatus_t status = cublasLtMatmulAlgoGetHeuristic(
            handle, desc, a, b, c, d, preference, 1, &best, &found))
      return status;
    return cublasLtMatmul(handle, desc, &p.alpha, toPointer(p.a.address), a,
                          toPointer(p.b.address), b, &p.beta,
                          toPointer(p.c.address), c, toPointer(p.d.address), d,
                          p.passesAlgo ? &best.algo : nullptr,
                          toPointer(p.workspace), p.workspaceSize, stream);
  }

  template <typename Change>
  void expectRefused(const char *why, Change change) {
    reset();
    change();
    EXPECT_REFUSED(multiply(), why);
  }

  struct Problem {
    Matrix a, b, c, d;
    cublasComputeType_t compute = CUBLAS_COMPUTE_32F;
    cudaDataType scale = CUDA_R_32F;
    int32_t transposeA = CUBLAS_OP_N, transposeB = CUBLAS_OP_N;
    uint32_t epilogue = CUBLASLT_EPILOGUE_DEFAULT;
    uint32_t schemes = CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE;
    uint32_t alignmentB = 256;
    CUdeviceptr bias = 0, workspace = 0;
    size_t workspaceSize = 256;
    float alpha = 1, beta = 0;
    bool passesAlgo = true;
  };
  Problem p{};
  cublasLtHandle_t handle = nullptr;
  int found = 0;
};

TEST_F(CublasLt, MatricesAreColumnMajorUnlessToldOtherwise) {
  ASSERT_OK(multiply());
  EXPECT_THAT(download(p.d.address, 2), ElementsAre(23, 34));
  p.transposeA = CUBLAS_OP_T;
  ASSERT_OK(multiply());
  EXPECT_THAT(download(p.d.address, 2), ElementsAre(17, 39));
  p.a.order = CUBLASLT_ORDER_ROW;
  ASSERT_OK(multiply());
  EXPECT_THAT(download(p.d.address, 2), ElementsAre(23, 34));
}

TEST_F(CublasLt, MatchesThreeLoopsOnPaddedBatches) {
  // Large enough to cross the panels of the fast product.
  constexpr int64_t kM = 515, kN = 3, kK = 71, kLd = kM + 2;
  std::vector<float> a = integers(kLd * kK, 1), b = integers(2 * kN * kK, 2);
  p.a = {kM, kK, kLd, upload(a), CUDA_R_32F, 2, 0};
  p.b = {kN, kK, kN, upload(b), CUDA_R_32F, 2, kN * kK};
  p.transposeB = CUBLAS_OP_T;
  p.c = p.d = {kM, kN, kLd, allocate(8 * kLd * kN), CUDA_R_32F, 2, kLd * kN};
  ASSERT_OK(multiply());
  std::vector<float> d = download(p.d.address, 2 * kLd * kN);
  for (int64_t column = 0; column < 2 * kN; ++column) {
    for (int64_t row = 0; row < kM; ++row) {
      float sum = 0;
      for (int64_t k = 0; k < kK; ++k)
        sum +=
            a[row + k * kLd] * b[column / kN * kN * kK + column % kN + k * kN];
      ASSERT_EQ(d[column * kLd + row], sum);
    }
    EXPECT_THAT(d[column * kLd + kM], IsNan());
  }
}

TEST_F(CublasLt, TheActivationComesLast) {
  p.alpha = 2;
  p.beta = -10;
  p.c.address = upload({5, 7});
  p.bias = upload({3, 3});
  p.epilogue = CUBLASLT_EPILOGUE_RELU_BIAS;
  ASSERT_OK(multiply());
  EXPECT_THAT(download(p.d.address, 2), ElementsAre(0, 1));
  // The erf form would give -0.158655 and 0.841345.
  p.epilogue = CUBLASLT_EPILOGUE_GELU_BIAS;
  ASSERT_OK(multiply());
  EXPECT_THAT(
      download(p.d.address, 2),
      ElementsAre(FloatNear(-0.158808F, 1e-6F), FloatNear(0.841192F, 1e-6F)));
}

TEST_F(CublasLt, LowTypesSumInF32AndRoundOnce) {
  // 2048 + 1 + 2 in f16, and 256 + 1 + 2 in bf16: a running sum would lose the
  // 1, and the exact total is a tie that rounds up to even.
  auto sum = [&](cudaDataType type, const std::vector<uint16_t> &terms) {
    p.a = {1, 3, 1, upload(terms)};
    p.b = {3, 1, 3, upload(std::vector(3, terms[1]))};
    p.c = p.d = {1, 1, 1, allocate(2)};
    useType(type);
    EXPECT_OK(multiply());
    return download<uint16_t>(p.d.address, 1)[0];
  };
  EXPECT_EQ(sum(CUDA_R_16F, {0x6800, 0x3C00, 0x4000}), 0x6802);
  EXPECT_EQ(sum(CUDA_R_16BF, {0x4380, 0x3F80, 0x4000}), 0x4382);
}

TEST_F(CublasLt, Tf32LosesDigitsOnlyWhenAskedFor) {
  p.b.address = upload({4097, 0});
  ASSERT_OK(multiply());
  EXPECT_EQ(download(p.d.address, 1)[0], 4097);
  p.compute = CUBLAS_COMPUTE_32F_FAST_TF32;
  ASSERT_OK(multiply());
  EXPECT_EQ(download(p.d.address, 1)[0], 4096);
}

TEST_F(CublasLt, OverwritesItsWorkspace) {
  p.workspace = upload(std::vector<float>(64));
  ASSERT_OK(multiply());
  EXPECT_THAT(download(p.workspace, 64), Each(IsNan()));
}

TEST_F(CublasLt, CanHaveNoAlgorithmForAnEpilogue) {
  setenv("AMP_DOUBLE_NO_FUSION", "1", 1);
  ASSERT_OK(multiply());
  p.epilogue = CUBLASLT_EPILOGUE_RELU;
  EXPECT_REFUSED(multiply(), "not chosen for this problem");
  EXPECT_EQ(found, 0);
}

TEST_F(CublasLt, AttributeSizesAreExact) {
  int64_t count = 2;
  EXPECT_REFUSED(cublasLtMatrixLayoutSetAttribute(
                     layout(p.a), CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, &count,
                     sizeof count),
                 "takes 4 bytes, not 8");
}

TEST_F(CublasLt, RefusesWrongTypes) {
  expectRefused("A and B differ", [&] { p.a.type = CUDA_R_16F; });
  expectRefused("C and D differ", [&] { p.c.type = CUDA_R_16F; });
  expectRefused("f32 inputs cannot give f16",
                [&] { p.c.type = p.d.type = CUDA_R_16F; });
  expectRefused("scale type", [&] { p.scale = CUDA_R_16F; });
  expectRefused("compute type", [&] { p.compute = CUBLAS_COMPUTE_16F; });
  expectRefused("split-K", [&] {
    useType(CUDA_R_16F);
    p.schemes = CUBLASLT_REDUCTION_SCHEME_MASK;
  });
  setenv("AMP_DOUBLE_SM", "75", 1);
  expectRefused("sm_75 has no bf16", [&] { useType(CUDA_R_16BF); });
}

TEST_F(CublasLt, RefusesWrongLayouts) {
  expectRefused("ld of 1 is too small", [&] { p.a.ld = 1; });
  expectRefused("shapes disagree", [&] { p.transposeB = CUBLAS_OP_T; });
  expectRefused("A is empty", [&] { p.a.columns = 0; });
  expectRefused("differ in batch count", [&] { p.a.batches = 2; });
  expectRefused("batches of D overlap", [&] {
    p.a.batches = p.b.batches = p.c.batches = p.d.batches = 2;
  });
  expectRefused("row-major D", [&] {
    p.c.order = p.d.order = CUBLASLT_ORDER_ROW;
    p.epilogue = CUBLASLT_EPILOGUE_RELU;
  });
}

TEST_F(CublasLt, RefusesWrongPointers) {
  expectRefused("A is out of bounds", [&] { p.a.ld = 3; });
  expectRefused("D overlaps B", [&] { p.c = p.d = p.b; });
  expectRefused("bias pointer", [&] { p.epilogue = CUBLASLT_EPILOGUE_BIAS; });
  expectRefused("bias pointer", [&] { p.bias = p.b.address; });
  expectRefused("the bias is out of bounds", [&] {
    p.epilogue = CUBLASLT_EPILOGUE_BIAS;
    p.bias = upload({1});
  });
  expectRefused("null algorithm", [&] { p.passesAlgo = false; });
  expectRefused("needs a workspace", [&] { p.workspaceSize = 0; });
  expectRefused("workspace is not aligned", [&] { p.workspace += 16; });
  expectRefused("workspace overlaps A", [&] { p.a.address = p.workspace; });
  expectRefused("B is not aligned to the 256",
                [&] { p.b.address = p.a.address + 4; });
  p.alignmentB = 4;
  ASSERT_OK(multiply());
  EXPECT_THAT(download(p.d.address, 2), ElementsAre(11, 16));
}

} // namespace
