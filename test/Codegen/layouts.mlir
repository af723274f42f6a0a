// RUN: amp-opt %s --amp-print-plan=target=sm_80 -o /dev/null | FileCheck %s
// RUN: amp-opt %s --amp-print-plan=target=sm_75 -o /dev/null | FileCheck %s --check-prefix=SM75

// One kernel casts the image, pads its channels and makes it channels-last, and
// nothing is transposed after that.
// CHECK-LABEL: plan @cnn
// CHECK:      input
// CHECK-NEXT: kernel 'amp.cast, amp.pad'
// CHECK-NEXT: conv 'amp.conv, amp.relu'
// CHECK-NEXT:   input %1 f16 1x8x8x8 strides 512,1,64,8
// CHECK-NEXT:   filter #2 f16 16x8x3x3 strides 72,1,24,8
// CHECK-NEXT:   relu
// CHECK-NEXT:   out
// CHECK-NEXT: kernel 'amp.max_pool' {{.*}} -> [[POOLED:%[0-9]+]]
// CHECK-NEXT: conv 'amp.conv, amp.add'
// CHECK-NEXT:   input [[POOLED]] f16 1x16x3x3 strides 144,1,48,16
// CHECK-NEXT:   filter
// CHECK-NEXT:   residual [[POOLED]]
// CHECK-NEXT:   out
// CHECK-NEXT: kernel 'amp.global_average_pool'
// CHECK-NEXT: output
func.func @cnn(%x: tensor<1x3x8x8xf32>) -> tensor<1x16xf16> {
  %stem = amp.constant dense<0.5> : tensor<16x3x3x3xf16>
  %mix = amp.constant dense<0.25> : tensor<16x16x1x1xf16>
  %0 = amp.cast %x : tensor<1x3x8x8xf32> to tensor<1x3x8x8xf16>
  %1 = amp.conv %0, %stem : (tensor<1x3x8x8xf16>, tensor<16x3x3x3xf16>) -> tensor<1x16x6x6xf16>
  %2 = amp.relu %1 : (tensor<1x16x6x6xf16>) -> tensor<1x16x6x6xf16>
  %3 = amp.max_pool %2 {kernel_shape = array<i64: 2, 2>, strides = array<i64: 2, 2>}
      : (tensor<1x16x6x6xf16>) -> tensor<1x16x3x3xf16>
  %4 = amp.conv %3, %mix : (tensor<1x16x3x3xf16>, tensor<16x16x1x1xf16>) -> tensor<1x16x3x3xf16>
  %5 = amp.add %4, %3 : (tensor<1x16x3x3xf16>, tensor<1x16x3x3xf16>) -> tensor<1x16x3x3xf16>
  %6 = amp.global_average_pool %5 : (tensor<1x16x3x3xf16>) -> tensor<1x16x1x1xf16>
  %7 = amp.flatten %6 : (tensor<1x16x1x1xf16>) -> tensor<1x16xf16>
  return %7 : tensor<1x16xf16>
}

// CHECK-LABEL: plan @already_channels_last
// CHECK-NOT: kernel
// CHECK:     input %0 f32 1x4x5x6 strides 120,1,24,4
// CHECK-NOT: kernel
func.func @already_channels_last(%x: tensor<1x5x6x4xf32>) -> tensor<1x4x5x2xf32> {
  %w = amp.constant dense<0.5> : tensor<2x4x2x2xf32>
  %0 = amp.transpose %x {perm = array<i64: 0, 3, 1, 2>} : (tensor<1x5x6x4xf32>) -> tensor<1x4x5x6xf32>
  %1 = amp.conv %0, %w : (tensor<1x4x5x6xf32>, tensor<2x4x2x2xf32>) -> tensor<1x2x4x5xf32>
  %2 = amp.transpose %1 {perm = array<i64: 0, 2, 3, 1>} : (tensor<1x2x4x5xf32>) -> tensor<1x4x5x2xf32>
  return %2 : tensor<1x4x5x2xf32>
}

// Attention's heads are read in place.
// CHECK-LABEL: plan @heads
// CHECK:      input
// CHECK-NEXT: matmul
// CHECK-NEXT:   lhs %0 f16 4x10x8 strides 8,32,1
// CHECK-NEXT:   rhs %0 f16 4x8x10 strides 8,1,32
func.func @heads(%x: tensor<1x10x32xf16>) -> tensor<1x4x10x10xf16> {
  %shape = amp.constant dense<[1, 10, 4, 8]> : tensor<4xi64>
  %0 = amp.reshape %x, %shape : (tensor<1x10x32xf16>, tensor<4xi64>) -> tensor<1x10x4x8xf16>
  %q = amp.transpose %0 {perm = array<i64: 0, 2, 1, 3>} : (tensor<1x10x4x8xf16>) -> tensor<1x4x10x8xf16>
  %k = amp.transpose %0 {perm = array<i64: 0, 2, 3, 1>} : (tensor<1x10x4x8xf16>) -> tensor<1x4x8x10xf16>
  %1 = amp.matmul %q, %k : (tensor<1x4x10x8xf16>, tensor<1x4x8x10xf16>) -> tensor<1x4x10x10xf16>
  return %1 : tensor<1x4x10x10xf16>
}

// CHECK-LABEL: plan @bf16
// CHECK: lhs %0 bf16
// SM75-LABEL: plan @bf16
// SM75: lhs %{{[0-9]+}} f32
// SM75: output 'output0' %{{[0-9]+}} bf16
func.func @bf16(%x: tensor<8x8xbf16>) -> tensor<8x8xbf16> {
  %0 = amp.matmul %x, %x : (tensor<8x8xbf16>, tensor<8x8xbf16>) -> tensor<8x8xbf16>
  return %0 : tensor<8x8xbf16>
}
