// cuBLASLt is column-major, and its row-major mode has no epilogues. A
// row-major matrix read as column-major is its transpose, so we ask for out^T =
// rhs^T * lhs^T: A is rhs, B is lhs, C is the residual and D is out.
#include "Cuda/CublasLtProduct.h"

#include "Plan/Views.h"

namespace amp::rt::cuda {
namespace {

constexpr uint64_t kMebibyte = uint64_t{1} << 20;

cudaDataType_t toCuda(DType type) {
  switch (type) {
  case DType::F16:
    return CUDA_R_16F;
  case DType::BF16:
    return CUDA_R_16BF;
  case DType::F64:
    return CUDA_R_64F;
  default:
    return CUDA_R_32F;
  }
}

uint32_t epilogueOf(const MatmulStep &step) {
  if (step.activation == Activation::Relu)
    return step.bias ? CUBLASLT_EPILOGUE_RELU_BIAS : CUBLASLT_EPILOGUE_RELU;
  if (step.activation == Activation::GeluTanh)
    return step.bias ? CUBLASLT_EPILOGUE_GELU_BIAS : CUBLASLT_EPILOGUE_GELU;
  return step.bias ? CUBLASLT_EPILOGUE_BIAS : CUBLASLT_EPILOGUE_DEFAULT;
}

int32_t transpositionOf(const View &view) {
  return matrixLayout(view).columnMajor ? CUBLAS_OP_T : CUBLAS_OP_N;
}

/// What every matrix of the batch is aligned to.
uint32_t batchAlignment(const View &view) {
  return alignmentOf(byteOffset(view) |
                     matrixLayout(view).batchStride * byteWidth(view.type));
}

/// cuBLASLt checks an attribute's size, so `value` has the documented type.
template <typename Setter, typename Handle, typename Name, typename Value>
Status set(const CublasLtApi &api, Setter setter, const Handle &handle,
           Name name, Value value) {
  return api.check(setter(handle.get(), name, static_cast<const void *>(&value),
                          sizeof(Value)),
                   "setting cuBLASLt attribute " + std::to_string(name));
}

} // namespace

Expected<CublasLtProduct> CublasLtProduct::create(const Device &device,
                                                  const MatmulStep &step,
                                                  CUdeviceptr bias, bool tf32) {
  CublasLtProduct product(device);
  product.isDouble = step.lhs.type == DType::F64;
  product.hasResidual = step.residual.has_value();
  product.alpha = step.alpha;
  product.beta = step.residual ? step.beta : 0;
  AMP_TRY(product.describeOperation(step, bias, tf32));
  AMP_TRY(product.describeMatrix(step.rhs, product.a));
  AMP_TRY(product.describeMatrix(step.lhs, product.b));
  AMP_TRY(product.describeMatrix(step.residual.value_or(step.out), product.c));
  AMP_TRY(product.describeMatrix(step.out, product.d));
  AMP_TRY(product.rankAlgorithms(step));
  return product;
}

Status CublasLtProduct::describeOperation(const MatmulStep &step,
                                          CUdeviceptr bias, bool tf32) {
  const CublasLtApi &api = device->cublasLt;
  cublasComputeType_t compute =
      isDouble ? CUBLAS_COMPUTE_64F : CUBLAS_COMPUTE_32F;
  if (tf32 && step.lhs.type == DType::F32 && device->sm >= 80)
    compute = CUBLAS_COMPUTE_32F_FAST_TF32;
  AMP_TRY(api.check(api.cublasLtMatmulDescCreate(
                        operation.receive(api.cublasLtMatmulDescDestroy),
                        compute, isDouble ? CUDA_R_64F : CUDA_R_32F),
                    "describing the matmul"));
  text = "matmul " + std::to_string(compute) + ", epilogue " +
         std::to_string(epilogueOf(step)) + " at " +
         std::to_string(step.bias ? alignmentOf(byteOffset(*step.bias)) : 0) +
         (beta != 0 ? ", residual" : "");
  auto setOperation = [&](cublasLtMatmulDescAttributes_t name, auto value) {
    return set(api, api.cublasLtMatmulDescSetAttribute, operation, name, value);
  };
  AMP_TRY(setOperation(CUBLASLT_MATMUL_DESC_TRANSA, transpositionOf(step.rhs)));
  AMP_TRY(setOperation(CUBLASLT_MATMUL_DESC_TRANSB, transpositionOf(step.lhs)));
  AMP_TRY(setOperation(CUBLASLT_MATMUL_DESC_EPILOGUE, epilogueOf(step)));
  // Before the search for an algorithm, which reads the pointer's alignment.
  if (step.bias)
    AMP_TRY(setOperation(CUBLASLT_MATMUL_DESC_BIAS_POINTER, toPointer(bias)));
  return {};
}

Status CublasLtProduct::describeMatrix(const View &view, Layout &layout) {
  const CublasLtApi &api = device->cublasLt;
  MatrixLayout stored = matrixLayout(view);
  text += ", " + std::string(toString(view.type)) + " " + toString(view.dims) +
          (stored.columnMajor ? " by columns " : " by rows ") +
          toString(Dims{stored.batchStride, stored.leading}) + " at " +
          std::to_string(batchAlignment(view));
  // cuBLASLt's rows are whichever dimension is contiguous.
  int64_t rows = view.dims[stored.columnMajor ? 1 : 2];
  int64_t columns = view.dims[stored.columnMajor ? 2 : 1];
  AMP_TRY(api.check(api.cublasLtMatrixLayoutCreate(
                        layout.receive(api.cublasLtMatrixLayoutDestroy),
                        toCuda(view.type), rows, columns, stored.leading),
                    "describing a matrix"));
  if (view.dims[0] == 1)
    return {};
  AMP_TRY(set(api, api.cublasLtMatrixLayoutSetAttribute, layout,
              CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT,
              static_cast<int32_t>(view.dims[0])));
  return set(api, api.cublasLtMatrixLayoutSetAttribute, layout,
             CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, stored.batchStride);
}

Status CublasLtProduct::rankAlgorithms(const MatmulStep &step) {
  const CublasLtApi &api = device->cublasLt;
  const std::string doing = "choosing a cuBLASLt algorithm";
  CublasLtOwned<cublasLtMatmulPreference_t> preference;
  AMP_TRY(api.check(api.cublasLtMatmulPreferenceCreate(preference.receive(
                        api.cublasLtMatmulPreferenceDestroy)),
                    doing));
  auto prefer = [&](cublasLtMatmulPreferenceAttributes_t name, auto value) {
    return set(api, api.cublasLtMatmulPreferenceSetAttribute, preference, name,
               value);
  };
  AMP_TRY(prefer(CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES,
                 (device->sm >= 90 ? 32 : 4) * kMebibyte));
  // The other schemes round a split sum's parts to the output type.
  AMP_TRY(prefer(CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK,
                 uint32_t{CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE}));
  AMP_TRY(prefer(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES,
                 batchAlignment(step.rhs)));
  AMP_TRY(prefer(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES,
                 batchAlignment(step.lhs)));
  AMP_TRY(prefer(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES,
                 batchAlignment(step.residual.value_or(step.out))));
  AMP_TRY(prefer(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES,
                 batchAlignment(step.out)));

  std::array<Algorithm, 8> candidates = {};
  int count = 0;
  AMP_TRY(api.check(api.cublasLtMatmulAlgoGetHeuristic(
                        device->cublasLtHandle(), operation.get(), a.get(),
                        b.get(), c.get(), d.get(), preference.get(),
                        candidates.size(), candidates.data(), &count),
                    doing));
  for (const Algorithm &candidate : std::span(candidates).first(count))
    if (candidate.state == CUBLAS_STATUS_SUCCESS)
      ranked.push_back(candidate);
  return ranked.empty()
             ? Status::error("cuBLASLt has no algorithm for this matmul")
             : Status();
}

Status CublasLtProduct::enqueue(const Algorithm &chosen,
                                const MatmulAddresses &addresses,
                                CUdeviceptr workspace) const {
  // The scales have the type of the sums, whatever that of the data.
  const double wideAlpha = alpha, wideBeta = beta;
  const void *alphaScale = &alpha, *betaScale = &beta;
  if (isDouble) {
    alphaScale = &wideAlpha;
    betaScale = &wideBeta;
  }
  const CublasLtApi &api = device->cublasLt;
  return api.check(
      api.cublasLtMatmul(
          device->cublasLtHandle(), operation.get(), alphaScale,
          toPointer(addresses.rhs), a.get(), toPointer(addresses.lhs), b.get(),
          betaScale,
          toPointer(hasResidual ? addresses.residual : addresses.out), c.get(),
          toPointer(addresses.out), d.get(), &chosen.algo,
          chosen.workspaceSize ? toPointer(workspace) : nullptr,
          chosen.workspaceSize, device->stream()),
      "running the matmul");
}

} // namespace amp::rt::cuda
