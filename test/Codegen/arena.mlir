// RUN: amp-opt %s --amp-print-plan -o /dev/null | FileCheck %s

// Two slots serve a chain of any length, and each starts on 256 bytes.
// CHECK-LABEL: plan @chain
// CHECK-NEXT: arena 1024
// CHECK-NEXT: slot %0: 400 bytes at 0
// CHECK-NEXT: slot %1: 400 bytes at 512
// CHECK-NEXT: slot %2: 400 bytes at 0
// CHECK-NEXT: slot %3: 400 bytes at 512
func.func @chain(%x: tensor<10x10xf32>) -> tensor<10x10xf32> {
  %0 = amp.matmul %x, %x : (tensor<10x10xf32>, tensor<10x10xf32>) -> tensor<10x10xf32>
  %1 = amp.matmul %0, %0 : (tensor<10x10xf32>, tensor<10x10xf32>) -> tensor<10x10xf32>
  %2 = amp.matmul %1, %1 : (tensor<10x10xf32>, tensor<10x10xf32>) -> tensor<10x10xf32>
  return %2 : tensor<10x10xf32>
}

// An output lives to the end, even if it is only a view of an input.
// CHECK-LABEL: plan @early_output
// CHECK-NEXT: arena 1536
func.func @early_output(%x: tensor<10x10xf32>) -> (tensor<1x100xf32>, tensor<10x10xf32>) {
  %flat = amp.flatten %x {axis = 0} : (tensor<10x10xf32>) -> tensor<1x100xf32>
  %0 = amp.matmul %x, %x : (tensor<10x10xf32>, tensor<10x10xf32>) -> tensor<10x10xf32>
  %1 = amp.matmul %0, %0 : (tensor<10x10xf32>, tensor<10x10xf32>) -> tensor<10x10xf32>
  return %flat, %1 : tensor<1x100xf32>, tensor<10x10xf32>
}

// CHECK-LABEL: plan @empty
// CHECK-NEXT: arena 0
// CHECK-NOT:  kernel
func.func @empty(%x: tensor<0x4xf32>) -> tensor<0x4xf32> {
  %0 = amp.exp %x : (tensor<0x4xf32>) -> tensor<0x4xf32>
  return %0 : tensor<0x4xf32>
}
