// cuBLASLt's descriptors. Like the library's, they accept wrong values until a
// product is asked for.
#pragma once

#include "Core/Handles.h"

#include <cublasLt.h>

#include <array>

namespace amp::cudadouble {

struct HostDescriptor : Object {
  static constexpr bool kOwnedByContext = false;
};

struct MatrixLayout : HostDescriptor {
  static constexpr const char *kKind = "cuBLASLt matrix layout";
  uint32_t type = 0;
  int32_t order = CUBLASLT_ORDER_COL;
  uint64_t rows = 0, columns = 0;
  int64_t ld = 0;
  int32_t batchCount = 1;
  int64_t batchStride = 0;
};

struct MatmulDesc : HostDescriptor {
  static constexpr const char *kKind = "cuBLASLt matmul descriptor";
  int32_t computeType = 0, scaleType = 0;
  int32_t transposeA = CUBLAS_OP_N, transposeB = CUBLAS_OP_N;
  uint32_t epilogue = CUBLASLT_EPILOGUE_DEFAULT;
  CUdeviceptr bias = 0;
  int64_t biasBatchStride = 0;
  int32_t biasType = -1;
};

struct MatmulPreference : HostDescriptor {
  static constexpr const char *kKind = "cuBLASLt preference";
  uint64_t maxWorkspace = 0;
  uint32_t reductionSchemes = CUBLASLT_REDUCTION_SCHEME_MASK;
  /// Of A, B, C and D.
  std::array<uint32_t, 4> alignments = {256, 256, 256, 256};
};

inline cublasStatus_t toCublasStatus(CUresult status) {
  return status == CUDA_ERROR_INVALID_VALUE ||
                 status == CUDA_ERROR_INVALID_HANDLE
             ? CUBLAS_STATUS_INVALID_VALUE
             : CUBLAS_STATUS_EXECUTION_FAILED;
}

template <typename Body>
cublasStatus_t enterCublas(const char *function, const Body &body) {
  return enter(function, CUBLAS_STATUS_INTERNAL_ERROR, toCublasStatus, body);
}

} // namespace amp::cudadouble
