// RUN: amp-opt %s --auto-mixed-precision | FileCheck %s

// CHECK-LABEL: @layer
// CHECK:      amp.constant dense<5.000000e-01> : tensor<4x4xf16>
// CHECK-NEXT: %[[PRODUCT:.*]] = amp.matmul {{.*}} -> tensor<2x4xf16>
// CHECK-NEXT: %[[WIDE:.*]] = amp.cast %[[PRODUCT]] : tensor<2x4xf16> to tensor<2x4xf32>
// CHECK-NEXT: amp.exp %[[WIDE]] {{.*}}amp.reason = "on the deny list"
func.func @layer(%x: tensor<2x4xf32>) -> tensor<2x4xf32> {
  %w = amp.constant dense<0.5> : tensor<4x4xf32>
  %a = amp.matmul %x, %w : (tensor<2x4xf32>, tensor<4x4xf32>) -> tensor<2x4xf32>
  %y = amp.exp %a : (tensor<2x4xf32>) -> tensor<2x4xf32>
  return %y : tensor<2x4xf32>
}
