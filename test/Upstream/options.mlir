// RUN: amp-opt %s 2>&1 | FileCheck %s
// RUN: amp-opt %s --deny tosa.conv2d 2>&1 | FileCheck %s --check-prefix=DENY
// RUN: amp-opt %s --allow last --deny 'linalg.*' 2>&1 | FileCheck %s --check-prefix=GLOB
// RUN: amp-opt %s --low-io '*' | FileCheck %s --check-prefix=IO --implicit-check-not=amp.cast
// RUN: amp-opt %s --explain weights --explain last 2>&1 | FileCheck %s --check-prefix=EXPLAIN
// RUN: amp-opt %s -o %t.mlir --report - | FileCheck %s --check-prefix=REPORT
// RUN: amp-opt %s --check-only

// One error, whatever would have had to run it.
// RUN: not amp-run %s --inputs random 2>&1 | FileCheck %s --check-prefix=REFUSED --implicit-check-not=error
// RUN: not amp-opt %s --calibrate random 2>&1 | FileCheck %s --check-prefix=REFUSED --implicit-check-not=error
// RUN: not amp-opt %s --verify random 2>&1 | FileCheck %s --check-prefix=REFUSED --implicit-check-not=error
// RUN: not amp-opt %s --target sm_90 -o %t.plan 2>&1 | FileCheck %s --check-prefix=REFUSED --implicit-check-not=error

// The convolution has 2 * 64 * 12 = 1536 FLOPs, and each matmul 2 * 64 * 4 = 512.
// CHECK:      3 of 4 ops low, 80.0% of matmul and convolution FLOPs low, {{.*}} weights 212 B -> 106 B
// CHECK:      linalg.matmul 'pinned' stays f32: pinned
// DENY:       20.0% of matmul and convolution FLOPs low
// DENY:       tosa.conv2d 'conv' stays f32: on the deny list by --deny 'tosa.conv2d'
// GLOB:       80.0% of matmul and convolution FLOPs low
// IO:         func.func @main(%{{.*}}: tensor<1x5x5x3xf16>, %{{.*}}: tensor<4x4xf16>) -> tensor<16x4xf16>
// EXPLAIN:    it holds {{.*}}0.5
// EXPLAIN:    linalg.matmul 'last' is f16: on the allow list
// REPORT:     "low_flops_share": 0.8
// REFUSED:    error: cannot run tosa.const: ops of other dialects than amp can only be converted
func.func @main(%x: tensor<1x5x5x3xf32>, %w: tensor<4x4xf32>) -> tensor<16x4xf32> {
  %zero = "tosa.const"() <{values = dense<0.0> : tensor<1xf32>}> : () -> tensor<1xf32>
  %bias = "tosa.const"() <{values = dense<0.25> : tensor<4xf32>}> : () -> tensor<4xf32>
  %filter = "tosa.const"() <{values = dense<0.5> : tensor<4x2x2x3xf32>}> : () -> tensor<4x2x2x3xf32> loc("weights")
  %0 = tosa.conv2d %x, %filter, %bias, %zero, %zero {acc_type = f32, dilation = array<i64: 1, 1>, pad = array<i64: 0, 0, 0, 0>, stride = array<i64: 1, 1>} : (tensor<1x5x5x3xf32>, tensor<4x2x2x3xf32>, tensor<4xf32>, tensor<1xf32>, tensor<1xf32>) -> tensor<1x4x4x4xf32> loc("conv")
  %1 = tensor.collapse_shape %0 [[0, 1, 2], [3]] : tensor<1x4x4x4xf32> into tensor<16x4xf32>
  %none = arith.constant 0.0 : f32
  %empty = tensor.empty() : tensor<16x4xf32>
  %zeros = linalg.fill ins(%none : f32) outs(%empty : tensor<16x4xf32>) -> tensor<16x4xf32>
  %2 = linalg.matmul {amp.pin = f32} ins(%1, %w : tensor<16x4xf32>, tensor<4x4xf32>) outs(%zeros : tensor<16x4xf32>) -> tensor<16x4xf32> loc("pinned")
  %3 = linalg.matmul ins(%1, %w : tensor<16x4xf32>, tensor<4x4xf32>) outs(%2 : tensor<16x4xf32>) -> tensor<16x4xf32> loc("last")
  return %3 : tensor<16x4xf32>
}
