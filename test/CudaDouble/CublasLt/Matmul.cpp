// cuBLASLt's handle, heuristics and product.
#include "Core/Clock.h"
#include "Core/Context.h"
#include "Core/Memory.h"
#include "Core/Stream.h"
#include "CublasLt/Product.h"

#include <bit>

using namespace amp::cudadouble;

namespace {

struct Handle : Object {
  static constexpr const char *kKind = "cuBLASLt handle";
  static constexpr bool kOwnedByContext = true;
};

/// The inside of a cublasLtMatmulAlgo_t. It relies on all that the preference
/// allowed, so every promise made to the heuristic is checked at the product.
struct Algo {
  uint64_t problem;
  uint64_t workspace;
  /// Of A, B, C, D and the bias.
  std::array<uint64_t, 5> alignments;
  uint64_t rank;
};

Product describe(cublasLtHandle_t handle, cublasLtMatmulDesc_t desc,
                 cublasLtMatrixLayout_t a, cublasLtMatrixLayout_t b,
                 cublasLtMatrixLayout_t c, cublasLtMatrixLayout_t d) {
  requireUsable();
  lookup<Handle>(handle);
  return {*lookup<MatmulDesc>(desc), *lookup<MatrixLayout>(a),
          *lookup<MatrixLayout>(b), *lookup<MatrixLayout>(c),
          *lookup<MatrixLayout>(d)};
}

uint64_t fingerprint(const Product &product) {
  return std::hash<std::string>()(product.summary);
}

Algo chooseAlgo(const Product &product, const MatmulPreference &preference) {
  constexpr uint32_t kRounding =
      CUBLASLT_REDUCTION_SCHEME_INPLACE | CUBLASLT_REDUCTION_SCHEME_OUTPUT_TYPE;
  require(sizeOf(product.d.type) > 2 ||
              (preference.reductionSchemes & kRounding) == 0,
          kInvalid, "the reduction schemes let split-K round partial sums to ",
          nameOf(product.d.type));
  Algo algo{fingerprint(product), preference.maxWorkspace};
  for (size_t i = 0; i < preference.alignments.size(); ++i) {
    require(std::has_single_bit(preference.alignments[i]), kInvalid,
            "an alignment is not a power of two");
    algo.alignments[i] = preference.alignments[i];
  }
  if (product.bias)
    algo.alignments[4] = uint64_t{1}
                         << std::countr_zero(product.bias->address | 256);
  return algo;
}

double readScale(const void *scale, Element type) {
  requireHostPointer(scale, "alpha or beta");
  return type == Element::F64 ? *static_cast<const double *>(scale)
                              : *static_cast<const float *>(scale);
}

/// Checks the pointers, and returns the arrays that the product touches.
std::vector<Array> checkOperands(const Product &product, const Algo &algo,
                                 bool readsC) {
  std::vector<Array> touched;
  auto check = [&](const Array &array, uint64_t alignment) {
    alignment = std::max(alignment, sizeOf(array.type));
    require(array.address % alignment == 0, CUBLAS_STATUS_NOT_SUPPORTED,
            array.name, " is not aligned to the ", alignment,
            " bytes that the algorithm assumes");
    array.requireInBounds();
    bool inPlace = &array == &product.c && array.address == product.d.address &&
                   array.strides == product.d.strides;
    require(&array == &product.d || inPlace || !array.overlaps(product.d),
            kInvalid, "D overlaps ", array.name);
    touched.push_back(array);
  };
  check(product.d, algo.alignments[3]);
  check(product.a, algo.alignments[0]);
  check(product.b, algo.alignments[1]);
  if (readsC)
    check(product.c, algo.alignments[2]);
  if (product.bias)
    check(*product.bias, algo.alignments[4]);
  return touched;
}

} // namespace

const char *cublasLtGetStatusName(cublasStatus_t status) {
  switch (status) {
  case CUBLAS_STATUS_SUCCESS:
    return "CUBLAS_STATUS_SUCCESS";
  case CUBLAS_STATUS_INVALID_VALUE:
    return "CUBLAS_STATUS_INVALID_VALUE";
  case CUBLAS_STATUS_NOT_SUPPORTED:
    return "CUBLAS_STATUS_NOT_SUPPORTED";
  case CUBLAS_STATUS_EXECUTION_FAILED:
    return "CUBLAS_STATUS_EXECUTION_FAILED";
  default:
    return "CUBLAS_STATUS_INTERNAL_ERROR";
  }
}

size_t cublasLtGetVersion() { return CUBLAS_VERSION + libraryPatch(); }

cublasStatus_t cublasLtCreate(cublasLtHandle_t *lightHandle) {
  return enterCublas(__func__, [&] {
    requireUsable();
    requireSafeDuringCapture("creating a handle");
    create<Handle>(lightHandle);
  });
}

cublasStatus_t cublasLtDestroy(cublasLtHandle_t lightHandle) {
  return enterCublas(__func__, [&] {
    requireCurrent();
    requireSafeDuringCapture("destroying a handle");
    destroy<Handle>(lightHandle);
  });
}

cublasStatus_t cublasLtMatmulAlgoGetHeuristic(
    cublasLtHandle_t lightHandle, cublasLtMatmulDesc_t operationDesc,
    cublasLtMatrixLayout_t layoutA, cublasLtMatrixLayout_t layoutB,
    cublasLtMatrixLayout_t layoutC, cublasLtMatrixLayout_t layoutD,
    cublasLtMatmulPreference_t preference, int requestedAlgoCount,
    cublasLtMatmulHeuristicResult_t heuristicResultsArray[],
    int *returnAlgoCount) {
  return enterCublas(__func__, [&] {
    give(returnAlgoCount, 0);
    require(requestedAlgoCount > 0, kInvalid, "no algorithm was requested");
    Product product = describe(lightHandle, operationDesc, layoutA, layoutB,
                               layoutC, layoutD);
    Algo algo = chooseAlgo(product, *lookup<MatmulPreference>(preference));
    if (product.epilogue != CUBLASLT_EPILOGUE_DEFAULT && !fusionAvailable())
      return;
    int count = std::min<int>(requestedAlgoCount, candidateTimes().size());
    for (int i = 0; i < count; ++i, ++algo.rank)
      give(heuristicResultsArray + i,
           cublasLtMatmulHeuristicResult_t{
               std::bit_cast<cublasLtMatmulAlgo_t>(algo), algo.workspace,
               CUBLAS_STATUS_SUCCESS, 1});
    *returnAlgoCount = count;
  });
}

cublasStatus_t
cublasLtMatmul(cublasLtHandle_t lightHandle, cublasLtMatmulDesc_t computeDesc,
               const void *alpha, const void *a, cublasLtMatrixLayout_t layoutA,
               const void *b, cublasLtMatrixLayout_t layoutB, const void *beta,
               const void *c, cublasLtMatrixLayout_t layoutC, void *d,
               cublasLtMatrixLayout_t layoutD, const cublasLtMatmulAlgo_t *algo,
               void *workspace, size_t workspaceSizeInBytes,
               cudaStream_t stream) {
  return enterCublas(__func__, [&] {
    Product product =
        describe(lightHandle, computeDesc, layoutA, layoutB, layoutC, layoutD);
    require(algo != nullptr, kInvalid,
            "a null algorithm would search with the default preferences");
    auto chosen = std::bit_cast<Algo>(*algo);
    require(chosen.problem == fingerprint(product), CUBLAS_STATUS_NOT_SUPPORTED,
            "the algorithm was not chosen for this problem");
    product.a.address = reinterpret_cast<uintptr_t>(a);
    product.b.address = reinterpret_cast<uintptr_t>(b);
    product.c.address = reinterpret_cast<uintptr_t>(c);
    product.d.address = reinterpret_cast<uintptr_t>(d);
    double alphaValue = readScale(alpha, product.d.type);
    double betaValue = readScale(beta, product.d.type);

    require(workspaceSizeInBytes >= chosen.workspace, kInvalid,
            "the algorithm needs a workspace of ", chosen.workspace, " bytes");
    Workspace scratch{reinterpret_cast<uintptr_t>(workspace),
                      workspaceSizeInBytes};
    scratch.requireValid(checkOperands(product, chosen, betaValue != 0));
    std::vector<double> times = candidateTimes();
    require(chosen.rank < times.size(), CUBLAS_STATUS_NOT_SUPPORTED,
            "there is no such algorithm");
    findStream(stream)->enqueue([=] {
      lookup<Handle>(lightHandle);
      scratch.scribble();
      product.compute(alphaValue, betaValue);
      passTime(times[chosen.rank]);
    });
    log(concat("cublasLtMatmul ", product.summary, " alpha=", alphaValue,
               " beta=", betaValue,
               times.size() > 1 ? concat(" candidate=", chosen.rank) : ""));
  });
}
