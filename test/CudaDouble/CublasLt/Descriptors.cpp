#include "CublasLt/Descriptors.h"

#include <cstring>

using namespace amp::cudadouble;

namespace {

/// An attribute's new value, whose size must be exactly its field's.
struct NewValue {
  int attribute;
  const void *bytes;
  size_t size;

  template <typename T>
  void storeIn(T &field) const {
    require(bytes && size == sizeof(T), CUBLAS_STATUS_INVALID_VALUE,
            "attribute ", attribute, " takes ", sizeof(T), " bytes, not ",
            size);
    std::memcpy(&field, bytes, sizeof(T));
  }

  [[noreturn]] void unknown() const {
    refuse(CUBLAS_STATUS_NOT_SUPPORTED, "the double does not model attribute ",
           attribute);
  }
};

} // namespace

cublasStatus_t cublasLtMatrixLayoutCreate(cublasLtMatrixLayout_t *matLayout,
                                          cudaDataType type, uint64_t rows,
                                          uint64_t cols, int64_t ld) {
  return enterCublas(__func__, [&] {
    std::shared_ptr<MatrixLayout> layout = create<MatrixLayout>(matLayout);
    layout->type = type;
    layout->rows = rows;
    layout->columns = cols;
    layout->ld = ld;
  });
}

cublasStatus_t cublasLtMatrixLayoutDestroy(cublasLtMatrixLayout_t matLayout) {
  return enterCublas(__func__, [&] { destroy<MatrixLayout>(matLayout); });
}

cublasStatus_t
cublasLtMatrixLayoutSetAttribute(cublasLtMatrixLayout_t matLayout,
                                 cublasLtMatrixLayoutAttribute_t attr,
                                 const void *buf, size_t sizeInBytes) {
  return enterCublas(__func__, [&] {
    MatrixLayout &layout = *lookup<MatrixLayout>(matLayout);
    NewValue value{attr, buf, sizeInBytes};
    switch (attr) {
    case CUBLASLT_MATRIX_LAYOUT_TYPE:
      return value.storeIn(layout.type);
    case CUBLASLT_MATRIX_LAYOUT_ORDER:
      return value.storeIn(layout.order);
    case CUBLASLT_MATRIX_LAYOUT_ROWS:
      return value.storeIn(layout.rows);
    case CUBLASLT_MATRIX_LAYOUT_COLS:
      return value.storeIn(layout.columns);
    case CUBLASLT_MATRIX_LAYOUT_LD:
      return value.storeIn(layout.ld);
    case CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT:
      return value.storeIn(layout.batchCount);
    case CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET:
      return value.storeIn(layout.batchStride);
    default:
      value.unknown();
    }
  });
}

cublasStatus_t cublasLtMatmulDescCreate(cublasLtMatmulDesc_t *matmulDesc,
                                        cublasComputeType_t computeType,
                                        cudaDataType_t scaleType) {
  return enterCublas(__func__, [&] {
    std::shared_ptr<MatmulDesc> desc = create<MatmulDesc>(matmulDesc);
    desc->computeType = computeType;
    desc->scaleType = scaleType;
  });
}

cublasStatus_t cublasLtMatmulDescDestroy(cublasLtMatmulDesc_t matmulDesc) {
  return enterCublas(__func__, [&] { destroy<MatmulDesc>(matmulDesc); });
}

cublasStatus_t
cublasLtMatmulDescSetAttribute(cublasLtMatmulDesc_t matmulDesc,
                               cublasLtMatmulDescAttributes_t attr,
                               const void *buf, size_t sizeInBytes) {
  return enterCublas(__func__, [&] {
    MatmulDesc &desc = *lookup<MatmulDesc>(matmulDesc);
    NewValue value{attr, buf, sizeInBytes};
    switch (attr) {
    case CUBLASLT_MATMUL_DESC_COMPUTE_TYPE:
      return value.storeIn(desc.computeType);
    case CUBLASLT_MATMUL_DESC_SCALE_TYPE:
      return value.storeIn(desc.scaleType);
    case CUBLASLT_MATMUL_DESC_TRANSA:
      return value.storeIn(desc.transposeA);
    case CUBLASLT_MATMUL_DESC_TRANSB:
      return value.storeIn(desc.transposeB);
    case CUBLASLT_MATMUL_DESC_EPILOGUE:
      return value.storeIn(desc.epilogue);
    case CUBLASLT_MATMUL_DESC_BIAS_POINTER:
      return value.storeIn(desc.bias);
    case CUBLASLT_MATMUL_DESC_BIAS_BATCH_STRIDE:
      return value.storeIn(desc.biasBatchStride);
    case CUBLASLT_MATMUL_DESC_BIAS_DATA_TYPE:
      return value.storeIn(desc.biasType);
    default:
      value.unknown();
    }
  });
}

cublasStatus_t
cublasLtMatmulPreferenceCreate(cublasLtMatmulPreference_t *pref) {
  return enterCublas(__func__, [&] { create<MatmulPreference>(pref); });
}

cublasStatus_t
cublasLtMatmulPreferenceDestroy(cublasLtMatmulPreference_t pref) {
  return enterCublas(__func__, [&] { destroy<MatmulPreference>(pref); });
}

cublasStatus_t
cublasLtMatmulPreferenceSetAttribute(cublasLtMatmulPreference_t pref,
                                     cublasLtMatmulPreferenceAttributes_t attr,
                                     const void *buf, size_t sizeInBytes) {
  return enterCublas(__func__, [&] {
    MatmulPreference &preference = *lookup<MatmulPreference>(pref);
    NewValue value{attr, buf, sizeInBytes};
    switch (attr) {
    case CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES:
      return value.storeIn(preference.maxWorkspace);
    case CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK:
      return value.storeIn(preference.reductionSchemes);
    case CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES:
    case CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES:
    case CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES:
    case CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES:
      return value.storeIn(
          preference
              .alignments[attr - CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES]);
    default:
      value.unknown();
    }
  });
}
