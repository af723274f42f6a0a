#include "CublasLt/Product.h"

#include "Core/Arithmetic.h"

namespace amp::cudadouble {
namespace {

constexpr cublasStatus_t kUnsupported = CUBLAS_STATUS_NOT_SUPPORTED;

Element toElement(uint32_t type) {
  switch (type) {
  case CUDA_R_16F:
    return Element::F16;
  case CUDA_R_16BF:
    return Element::BF16;
  case CUDA_R_32F:
    return Element::F32;
  case CUDA_R_64F:
    return Element::F64;
  default:
    refuse(kUnsupported, "the double does not model data type ", type);
  }
}

const char *epilogueName(uint32_t epilogue) {
  switch (epilogue) {
  case CUBLASLT_EPILOGUE_DEFAULT:
    return "none";
  case CUBLASLT_EPILOGUE_BIAS:
    return "bias";
  case CUBLASLT_EPILOGUE_RELU:
    return "relu";
  case CUBLASLT_EPILOGUE_RELU_BIAS:
    return "bias+relu";
  case CUBLASLT_EPILOGUE_GELU:
    return "gelu";
  case CUBLASLT_EPILOGUE_GELU_BIAS:
    return "bias+gelu";
  default:
    refuse(kUnsupported, "the double does not model epilogue ", epilogue);
  }
}

Array toArray(const char *name, const MatrixLayout &layout, int32_t operation) {
  require(operation == CUBLAS_OP_N || operation == CUBLAS_OP_T, kInvalid,
          "unknown transposition of ", name);
  bool byRows = layout.order == CUBLASLT_ORDER_ROW;
  require(byRows || layout.order == CUBLASLT_ORDER_COL, kUnsupported,
          "the double does not model the order of ", name);
  require(layout.rows != 0 && layout.columns != 0 && layout.batchCount > 0,
          kInvalid, name, " is empty");
  require(layout.rows <= INT32_MAX && layout.columns <= INT32_MAX &&
              layout.ld <= INT32_MAX,
          kUnsupported, "the sizes of ", name, " do not fit in 32 bits");
  auto rows = static_cast<int64_t>(layout.rows);
  auto columns = static_cast<int64_t>(layout.columns);
  require(layout.ld >= (byRows ? columns : rows), kInvalid, name, " is ", rows,
          "x", columns, ", so its ld of ", layout.ld, " is too small");
  require(layout.batchStride >= 0, kUnsupported, name,
          " has a negative batch stride");
  Array array{name,
              0,
              toElement(layout.type),
              {layout.batchCount, columns, rows},
              {layout.batchStride, layout.ld, 1}};
  if (operation == CUBLAS_OP_T)
    std::swap(array.dims[1], array.dims[2]);
  if (byRows != (operation == CUBLAS_OP_T))
    std::swap(array.strides[1], array.strides[2]);
  return array;
}

void checkTypes(const MatmulDesc &desc, const Product &product) {
  Element input = product.a.type, output = product.d.type;
  require(input == product.b.type, kUnsupported, "A and B differ in type");
  require(output == product.c.type, kUnsupported, "C and D differ in type");
  require(output == input || (output == Element::F32 && sizeOf(input) == 2),
          kUnsupported, nameOf(input), " inputs cannot give ", nameOf(output));
  require(input != Element::BF16 || deviceSm() >= 80, kUnsupported, "sm_",
          deviceSm(), " has no bf16 products");
  if (input == Element::F64) {
    require(desc.computeType == CUBLAS_COMPUTE_64F &&
                desc.scaleType == CUDA_R_64F,
            kUnsupported, "f64 needs the f64 compute and scale types");
    return;
  }
  require(desc.computeType == CUBLAS_COMPUTE_32F ||
              (desc.computeType == CUBLAS_COMPUTE_32F_FAST_TF32 &&
               input == Element::F32),
          kUnsupported, "the compute type must sum ", nameOf(input), " in f32");
  require(desc.scaleType == CUDA_R_32F, kUnsupported,
          "the scale type must be f32, whatever the data's");
}

void checkShapes(const Product &product) {
  const Dims &a = product.a.dims, &b = product.b.dims, &c = product.c.dims,
             &d = product.d.dims;
  require(a[0] == d[0] && b[0] == d[0] && c[0] == d[0], kInvalid,
          "the four layouts differ in batch count");
  require(a[1] == b[2] && a[2] == d[2] && b[1] == d[1] && c == d, kInvalid,
          "the shapes disagree: op(A) ", a[2], "x", a[1], ", op(B) ", b[2], "x",
          b[1], ", C ", c[2], "x", c[1], ", D ", d[2], "x", d[1]);
  require(!product.d.overlapsItself(), kInvalid, "the batches of D overlap");
}

template <typename T>
void computeIn(const Product &product, T alpha, T beta) {
  std::vector<T> a = product.a.read<T>(), b = product.b.read<T>();
  if constexpr (std::is_same_v<T, float>) {
    if (product.tf32) {
      roundToTf32(a);
      roundToTf32(b);
    }
  }
  // With beta = 0 the library does not read C, so NaN there does no harm.
  std::vector<T> c = beta != 0 ? product.c.read<T>() : std::vector<T>();
  std::vector<T> bias =
      product.bias ? product.bias->read<T>() : std::vector<T>();
  int64_t batches = product.d.dims[0], n = product.d.dims[1],
          m = product.d.dims[2], k = product.a.dims[1];
  std::vector<T> d(batches * n * m);
  for (int64_t batch = 0; batch < batches; ++batch) {
    multiply(&b[batch * n * k], &a[batch * k * m], &d[batch * n * m], n, m, k);
    for (int64_t i = batch * n * m; i < (batch + 1) * n * m; ++i) {
      T value = alpha * d[i];
      if (!c.empty())
        value += beta * c[i];
      if (!bias.empty())
        value += bias[batch * m + i % m];
      if (product.epilogue & CUBLASLT_EPILOGUE_RELU)
        value = relu(value);
      if (product.epilogue & CUBLASLT_EPILOGUE_GELU)
        value = geluTanh(value);
      d[i] = value;
    }
  }
  product.d.write<T>(d);
}

} // namespace

Product::Product(const MatmulDesc &desc, const MatrixLayout &layoutA,
                 const MatrixLayout &layoutB, const MatrixLayout &layoutC,
                 const MatrixLayout &layoutD)
    : a(toArray("A", layoutA, desc.transposeA)),
      b(toArray("B", layoutB, desc.transposeB)),
      c(toArray("C", layoutC, CUBLAS_OP_N)),
      d(toArray("D", layoutD, CUBLAS_OP_N)), epilogue(desc.epilogue) {
  checkTypes(desc, *this);
  checkShapes(*this);
  require(layoutC.order == layoutD.order, kUnsupported,
          "C and D differ in order");
  require(epilogue == CUBLASLT_EPILOGUE_DEFAULT ||
              layoutD.order == CUBLASLT_ORDER_COL,
          kUnsupported, "a row-major D rules out epilogues");
  bool biased = (epilogue & CUBLASLT_EPILOGUE_BIAS) != 0;
  require(biased == (desc.bias != 0), kInvalid,
          "the bias pointer must be set with a bias epilogue, and only then");
  if (biased) {
    require(desc.biasType == -1 || toElement(desc.biasType) == d.type,
            kUnsupported, "the bias must have D's type");
    bias = Array{"the bias",
                 desc.bias,
                 d.type,
                 {d.dims[0], d.dims[2]},
                 {desc.biasBatchStride, 1}};
  }
  tf32 = desc.computeType == CUBLAS_COMPUTE_32F_FAST_TF32 && deviceSm() >= 80;
  summary = concat(
      "in=", nameOf(a.type), " out=", nameOf(d.type),
      " compute=", tf32 ? "tf32" : (a.type == Element::F64 ? "f64" : "f32"),
      " epilogue=", epilogueName(epilogue), " m=", d.dims[2], " n=", d.dims[1],
      " k=", a.dims[1], " batch=", d.dims[0],
      " trans=", desc.transposeA == CUBLAS_OP_T ? 'T' : 'N',
      desc.transposeB == CUBLAS_OP_T ? 'T' : 'N', " ld=", layoutA.ld, ',',
      layoutB.ld, ',', layoutC.ld, ',', layoutD.ld);
}

void Product::compute(double alpha, double beta) const {
  if (d.type == Element::F64)
    computeIn<double>(*this, alpha, beta);
  else
    computeIn(*this, static_cast<float>(alpha), static_cast<float>(beta));
}

} // namespace amp::cudadouble
