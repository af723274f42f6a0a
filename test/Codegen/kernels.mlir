// RUN: amp-opt %s --amp-print-kernels -o /dev/null | FileCheck %s --check-prefixes=CHECK,FAST
// RUN: amp-opt %s --amp-print-kernels=exact -o /dev/null | FileCheck %s --check-prefixes=CHECK,EXACT
// RUN: amp-opt %s --amp-print-kernels=target=sm_80 -o /dev/null | FileCheck %s --check-prefix=CUDA

// The square is computed once, and only an exact plan rounds it.
// CHECK-LABEL: kernels @rounding
// CHECK:      %[[X:.*]] = arith.extf
// CHECK-NEXT: %[[SQUARE:.*]] = arith.mulf %[[X]], %[[X]] : f32
// FAST-NEXT:  arith.addf %[[SQUARE]], %[[SQUARE]] : f32
// EXACT-NEXT: %[[LOW:.*]] = arith.truncf %[[SQUARE]] : f32 to f16
// EXACT-NEXT: %[[ROUNDED:.*]] = arith.extf %[[LOW]]
// EXACT-NEXT: arith.addf %[[ROUNDED]], %[[ROUNDED]] : f32
func.func @rounding(%x: tensor<7xf16>) -> tensor<7xf16> {
  %0 = amp.mul %x, %x : (tensor<7xf16>, tensor<7xf16>) -> tensor<7xf16>
  %1 = amp.add %0, %0 : (tensor<7xf16>, tensor<7xf16>) -> tensor<7xf16>
  return %1 : tensor<7xf16>
}

// The inner loop runs along a channel's 35 elements, and divides nothing.
// CHECK-LABEL: kernels @channel_bias
// CHECK:     scf.for
// CHECK:     %[[LENGTH:.*]] = arith.constant 35 : i64
// CHECK:     scf.for %{{.*}} to %[[LENGTH]]
// CHECK:     arith.remui %{{.*}}, %c3_i32
// CHECK-NOT: arith.{{div|rem}}ui
// CHECK:     llvm.store
func.func @channel_bias(%x: tensor<2x3x5x7xf32>, %b: tensor<3x1x1xf32>) -> tensor<2x3x5x7xf32> {
  %0 = amp.add %x, %b : (tensor<2x3x5x7xf32>, tensor<3x1x1xf32>) -> tensor<2x3x5x7xf32>
  return %0 : tensor<2x3x5x7xf32>
}

// CHECK-LABEL: kernels @reshapes_cancel
// CHECK-NOT: arith.{{div|rem}}ui
// CHECK:     llvm.store
// CUDA-LABEL: kernels @reshapes_cancel
// CUDA-NOT:  arith.{{div|rem}}ui
// CUDA:      llvm.store
func.func @reshapes_cancel(%x: tensor<3x5x14xf32>) -> tensor<35x6xf32> {
  %shape = amp.constant dense<[35, 6]> : tensor<2xi64>
  %0 = amp.neg %x : (tensor<3x5x14xf32>) -> tensor<3x5x14xf32>
  %1 = amp.reshape %0, %shape : (tensor<3x5x14xf32>, tensor<2xi64>) -> tensor<35x6xf32>
  %2 = amp.abs %1 : (tensor<35x6xf32>) -> tensor<35x6xf32>
  return %2 : tensor<35x6xf32>
}

// CUDA-LABEL: kernels @warp_for_a_row
// CUDA:         gpu.func @rows_0
// CUDA-COUNT-5: gpu.shuffle xor {{.*}} : f32
// CUDA-NOT:     gpu.barrier
func.func @warp_for_a_row(%x: tensor<100xf16>) -> tensor<1xf16> {
  %0 = amp.reduce_sum %x : (tensor<100xf16>) -> tensor<1xf16>
  return %0 : tensor<1xf16>
}

// CUDA-LABEL: kernels @block_for_a_row
// CUDA:         known_block_size = array<i32: 256, 1, 1>
// CUDA-COUNT-5: gpu.shuffle
// CUDA-COUNT-2: gpu.barrier
func.func @block_for_a_row(%x: tensor<5000xf16>) -> tensor<1xf16> {
  %0 = amp.reduce_sum %x : (tensor<5000xf16>) -> tensor<1xf16>
  return %0 : tensor<1xf16>
}
