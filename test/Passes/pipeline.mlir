// RUN: amp-opt %s --auto-mixed-precision | FileCheck %s -DLOW=f16
// RUN: amp-opt %s --auto-mixed-precision=dtype=bf16 | FileCheck %s -DLOW=bf16
// RUN: amp-opt %s --pass-pipeline='builtin.module(auto-mixed-precision{dtype=bf16})' | FileCheck %s -DLOW=bf16
// RUN: amp-opt %s -o %t.once.mlir 2>&1 | FileCheck %s --check-prefix=SUMMARY
// RUN: amp-opt %t.once.mlir -o %t.twice.mlir
// RUN: diff %t.once.mlir %t.twice.mlir

// SUMMARY: 2 of 3 ops low, 100.0% of matmul and convolution FLOPs low, 2 casts, weights 64 B -> 32 B

// CHECK: @main(%arg0: tensor<2x4xf32>) -> tensor<2x4xf32>
// CHECK-NEXT: amp.cast %arg0 : tensor<2x4xf32> to tensor<2x4x[[LOW]]>
// CHECK-NEXT: amp.constant dense<5.000000e-01> : tensor<4x4x[[LOW]]>
// CHECK-NEXT: amp.matmul {{.*}} -> tensor<2x4x[[LOW]]>
// CHECK-NEXT: amp.relu {{.*}} -> tensor<2x4x[[LOW]]>
// CHECK-NEXT: amp.cast
// CHECK-NEXT: amp.exp {{.*}} -> tensor<2x4xf32>
func.func @main(%x: tensor<2x4xf32>) -> tensor<2x4xf32> {
  %w = amp.constant dense<0.5> : tensor<4x4xf32>
  %a = amp.matmul %x, %w : (tensor<2x4xf32>, tensor<4x4xf32>) -> tensor<2x4xf32>
  %b = amp.relu %a : (tensor<2x4xf32>) -> tensor<2x4xf32>
  %y = amp.exp %b : (tensor<2x4xf32>) -> tensor<2x4xf32>
  return %y : tensor<2x4xf32>
}
