// What a set of cuBLASLt descriptors means.
#pragma once

#include "Core/Array.h"
#include "CublasLt/Descriptors.h"

#include <optional>

namespace amp::cudadouble {

inline constexpr cublasStatus_t kInvalid = CUBLAS_STATUS_INVALID_VALUE;

/// D = activation(alpha * op(A) * op(B) + beta * C + bias).
struct Product {
  /// Refuses descriptors that break a rule of the library's.
  Product(const MatmulDesc &desc, const MatrixLayout &layoutA,
          const MatrixLayout &layoutB, const MatrixLayout &layoutC,
          const MatrixLayout &layoutD);

  void compute(double alpha, double beta) const;

  /// Each is [batch, column, row] of the matrix after its transposition. The
  /// caller fills in the addresses of the four matrices.
  Array a, b, c, d;
  /// [batch, row].
  std::optional<Array> bias;
  uint32_t epilogue;
  bool tf32 = false;
  /// Everything but the addresses, as `key=value` words.
  std::string summary;
};

} // namespace amp::cudadouble
