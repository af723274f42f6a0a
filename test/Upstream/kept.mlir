// RUN: amp-opt %s | FileCheck %s
// RUN: amp-opt %s 2>&1 >/dev/null | FileCheck %s --check-prefix=SUMMARY

// What keeps its types, and what is widened.

// SUMMARY: unknown ops keep their types, and their FLOPs are not counted: {{.*}}linalg.generic (1)

#same = affine_map<(i, j) -> (i, j)>

// CHECK-LABEL: @written_out
// CHECK:         linalg.matmul {{.*}}xf16>) outs
// CHECK-NEXT:    linalg.generic {{.*}}ins({{.*}} : tensor<8x8xf32>) outs({{.*}} : tensor<8x8xf32>)
// CHECK:         arith.addf {{.*}} : tensor<8x8xf32>
// CHECK:         linalg.softmax {{.*}}on the deny list{{.*}} -> tensor<8x8xf32>
func.func @written_out(%x: tensor<8x8xf32>) -> tensor<8x8xf32> {
  %0 = linalg.matmul ins(%x, %x : tensor<8x8xf32>, tensor<8x8xf32>) outs(%x : tensor<8x8xf32>) -> tensor<8x8xf32>
  %1 = linalg.generic {indexing_maps = [#same, #same], iterator_types = ["parallel", "parallel"]} ins(%0 : tensor<8x8xf32>) outs(%x : tensor<8x8xf32>) {
  ^bb0(%in: f32, %out: f32):
    %sum = arith.addf %in, %out : f32
    linalg.yield %sum : f32
  } -> tensor<8x8xf32>
  %2 = arith.addf %1, %1 : tensor<8x8xf32>
  %3 = linalg.softmax dimension(1) ins(%2 : tensor<8x8xf32>) outs(%x : tensor<8x8xf32>) -> tensor<8x8xf32>
  return %3 : tensor<8x8xf32>
}

// CHECK-LABEL: @not_f32_tensors
// CHECK-NOT:     {{cast|truncf|extf}}
// CHECK:         return
func.func @not_f32_tensors(%buffer: memref<8x8xf32>, %wide: tensor<8x8xf64>, %bytes: tensor<1x8x8xi8>, %tiny: tensor<1x8x8xf8E5M2>) -> (tensor<8x8xf64>, tensor<1x8x8xi32>, tensor<1x8x8xf16>) {
  linalg.matmul ins(%buffer, %buffer : memref<8x8xf32>, memref<8x8xf32>) outs(%buffer : memref<8x8xf32>)
  %0 = linalg.matmul ins(%wide, %wide : tensor<8x8xf64>, tensor<8x8xf64>) outs(%wide : tensor<8x8xf64>) -> tensor<8x8xf64>
  %zero = "tosa.const"() <{values = dense<0> : tensor<1xi8>}> : () -> tensor<1xi8>
  %1 = tosa.matmul %bytes, %bytes, %zero, %zero : (tensor<1x8x8xi8>, tensor<1x8x8xi8>, tensor<1xi8>, tensor<1xi8>) -> tensor<1x8x8xi32>
  %none = "tosa.const"() <{values = dense<0.0> : tensor<1xf8E5M2>}> : () -> tensor<1xf8E5M2>
  %2 = tosa.matmul %tiny, %tiny, %none, %none : (tensor<1x8x8xf8E5M2>, tensor<1x8x8xf8E5M2>, tensor<1xf8E5M2>, tensor<1xf8E5M2>) -> tensor<1x8x8xf16>
  return %0, %1, %2 : tensor<8x8xf64>, tensor<1x8x8xi32>, tensor<1x8x8xf16>
}

// CHECK-LABEL: @unfit
// CHECK:         linalg.matmul {{.*}}reaches 1.00e+05, which overflows in f16{{.*}}ins({{.*}} : tensor<8x8xf32>
// CHECK:         tosa.clamp {{.*}}it has no f16 form here{{.*}} -> tensor<8x8xf32>
func.func @unfit(%x: tensor<8x8xf32>) -> (tensor<8x8xf32>, tensor<8x8xf32>) {
  %huge = arith.constant dense<1.0e5> : tensor<8x8xf32>
  %0 = linalg.matmul ins(%x, %huge : tensor<8x8xf32>, tensor<8x8xf32>) outs(%x : tensor<8x8xf32>) -> tensor<8x8xf32>
  %1 = tosa.clamp %x {min_val = 1.0e-10 : f32, max_val = 1.0 : f32} : (tensor<8x8xf32>) -> tensor<8x8xf32>
  return %0, %1 : tensor<8x8xf32>, tensor<8x8xf32>
}

// Upstream's own lowering starts a maximum from the least f32. That binds the
// pool, but not the layer after it.
// CHECK-LABEL: @least
// CHECK:         linalg.pooling_nwc_max {{.*}} -> tensor<1x7x4xf32>
// CHECK:         linalg.conv_1d_nwc_wcf {{.*}}ins({{.*}} : tensor<1x7x4xf16>
func.func @least(%x: tensor<1x8x4xf32>, %w: tensor<1x4x4xf32>, %bias: tensor<1x7x4xf32>) -> tensor<1x7x4xf32> {
  %least = arith.constant dense<-3.40282347E+38> : tensor<1x7x4xf32>
  %window = tensor.empty() : tensor<2xf32>
  %0 = linalg.pooling_nwc_max ins(%x, %window : tensor<1x8x4xf32>, tensor<2xf32>) outs(%least : tensor<1x7x4xf32>) -> tensor<1x7x4xf32>
  %1 = linalg.conv_1d_nwc_wcf ins(%0, %w : tensor<1x7x4xf32>, tensor<1x4x4xf32>) outs(%bias : tensor<1x7x4xf32>) -> tensor<1x7x4xf32>
  return %1 : tensor<1x7x4xf32>
}

// A weight whose bytes were left out is cast.
// CHECK-LABEL: @elided
// CHECK:         %[[W:.*]] = arith.constant dense_resource<__elided__> : tensor<8x8xf32>
// CHECK-NEXT:    arith.truncf %[[W]]
func.func @elided(%x: tensor<8x8xf32>) -> tensor<8x8xf32> {
  %w = arith.constant dense_resource<__elided__> : tensor<8x8xf32>
  %0 = linalg.matmul ins(%x, %w : tensor<8x8xf32>, tensor<8x8xf32>) outs(%x : tensor<8x8xf32>) -> tensor<8x8xf32>
  return %0 : tensor<8x8xf32>
}

// Sums that arrive low are widened.
// CHECK-LABEL: @arrives_low
// CHECK:         linalg.matmul {{.*}}xf16>) outs({{.*}} : tensor<8x8xf32>)
// CHECK-NEXT:    arith.truncf
// CHECK:         tosa.matmul {{.*}} -> tensor<1x8x8xf32>
// CHECK-NEXT:    tosa.cast
// CHECK:         tosa.avg_pool2d {{.*}}acc_type = f32
func.func @arrives_low(%x: tensor<8x8xf16>, %y: tensor<1x8x8xf16>, %z: tensor<1x2x2x1xf16>) -> (tensor<8x8xf16>, tensor<1x8x8xf16>, tensor<1x1x1x1xf16>) {
  %0 = linalg.matmul ins(%x, %x : tensor<8x8xf16>, tensor<8x8xf16>) outs(%x : tensor<8x8xf16>) -> tensor<8x8xf16>
  %zero = "tosa.const"() <{values = dense<0.0> : tensor<1xf16>}> : () -> tensor<1xf16>
  %1 = tosa.matmul %y, %y, %zero, %zero : (tensor<1x8x8xf16>, tensor<1x8x8xf16>, tensor<1xf16>, tensor<1xf16>) -> tensor<1x8x8xf16>
  %2 = tosa.avg_pool2d %z, %zero, %zero {acc_type = f16, kernel = array<i64: 2, 2>, pad = array<i64: 0, 0, 0, 0>, stride = array<i64: 2, 2>} : (tensor<1x2x2x1xf16>, tensor<1xf16>, tensor<1xf16>) -> tensor<1x1x1x1xf16>
  return %0, %1, %2 : tensor<8x8xf16>, tensor<1x8x8xf16>, tensor<1x1x1x1xf16>
}

// Casts from and to integers stay as they are.
// CHECK-LABEL: @integers
// CHECK:         tosa.cast {{.*}} : (tensor<1x8x8xi8>) -> tensor<1x8x8xf32>
// CHECK:         tosa.cast {{.*}} : (tensor<1x8x8xf32>) -> tensor<1x8x8xi32>
func.func @integers(%x: tensor<1x8x8xi8>) -> tensor<1x8x8xi32> {
  %zero = "tosa.const"() <{values = dense<0.0> : tensor<1xf32>}> : () -> tensor<1xf32>
  %0 = tosa.cast %x : (tensor<1x8x8xi8>) -> tensor<1x8x8xf32>
  %1 = tosa.matmul %0, %0, %zero, %zero : (tensor<1x8x8xf32>, tensor<1x8x8xf32>, tensor<1xf32>, tensor<1xf32>) -> tensor<1x8x8xf32>
  %2 = tosa.cast %1 : (tensor<1x8x8xf32>) -> tensor<1x8x8xi32>
  return %2 : tensor<1x8x8xi32>
}
