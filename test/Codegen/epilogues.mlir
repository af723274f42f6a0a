// RUN: amp-opt %s --amp-print-plan=target=sm_80 -o /dev/null | FileCheck %s
// RUN: amp-opt %s --amp-print-plan="target=sm_80 exact" -o /dev/null | FileCheck %s --check-prefix=EXACT

// CHECK-LABEL: plan @dense
// CHECK:      matmul 'amp.matmul, amp.add, amp.relu'
// CHECK-NEXT:   lhs %0 f16 1x8x16
// CHECK-NEXT:   rhs %1 f16 1x16x16
// CHECK-NEXT:   bias %2 f16 16
// CHECK-NEXT:   residual %0 f16 1x8x16
// CHECK-NEXT:   relu
// CHECK-NEXT:   out
// CHECK-NEXT: output
// EXACT-LABEL: plan @dense
// EXACT:      matmul 'amp.matmul'
// EXACT-NEXT:   lhs
// EXACT-NEXT:   rhs
// EXACT-NEXT:   out
// EXACT-NEXT: kernel 'amp.add, amp.relu'
func.func @dense(%x: tensor<2x4x16xf16>, %w: tensor<16x16xf16>, %b: tensor<16xf16>) -> tensor<2x4x16xf16> {
  %0 = amp.matmul %x, %w : (tensor<2x4x16xf16>, tensor<16x16xf16>) -> tensor<2x4x16xf16>
  %1 = amp.add %b, %0 : (tensor<16xf16>, tensor<2x4x16xf16>) -> tensor<2x4x16xf16>
  %2 = amp.add %1, %x : (tensor<2x4x16xf16>, tensor<2x4x16xf16>) -> tensor<2x4x16xf16>
  %3 = amp.relu %2 : (tensor<2x4x16xf16>) -> tensor<2x4x16xf16>
  return %3 : tensor<2x4x16xf16>
}

// cuBLASLt's GELU is the tanh form alone.
// CHECK-LABEL: plan @gelus
// CHECK:      matmul 'amp.matmul, amp.gelu'
// CHECK:        gelu
// CHECK:      matmul 'amp.matmul'
// CHECK:      kernel 'amp.gelu'
func.func @gelus(%x: tensor<8x8xf16>) -> tensor<8x8xf16> {
  %0 = amp.matmul %x, %x : (tensor<8x8xf16>, tensor<8x8xf16>) -> tensor<8x8xf16>
  %1 = amp.gelu %0 {approximate = "tanh"} : (tensor<8x8xf16>) -> tensor<8x8xf16>
  %2 = amp.matmul %1, %x : (tensor<8x8xf16>, tensor<8x8xf16>) -> tensor<8x8xf16>
  %3 = amp.gelu %2 : (tensor<8x8xf16>) -> tensor<8x8xf16>
  return %3 : tensor<8x8xf16>
}

// The libraries add before they activate.
// CHECK-LABEL: plan @add_after_relu
// CHECK: matmul 'amp.matmul, amp.relu'
// CHECK: kernel 'amp.add'
func.func @add_after_relu(%x: tensor<8x8xf16>) -> tensor<8x8xf16> {
  %0 = amp.matmul %x, %x : (tensor<8x8xf16>, tensor<8x8xf16>) -> tensor<8x8xf16>
  %1 = amp.relu %0 : (tensor<8x8xf16>) -> tensor<8x8xf16>
  %2 = amp.add %1, %x : (tensor<8x8xf16>, tensor<8x8xf16>) -> tensor<8x8xf16>
  return %2 : tensor<8x8xf16>
}

// CHECK-LABEL: plan @product_is_needed
// CHECK: matmul 'amp.matmul'
// CHECK: kernel 'amp.relu'
func.func @product_is_needed(%x: tensor<8x8xf16>) -> (tensor<8x8xf16>, tensor<8x8xf16>) {
  %0 = amp.matmul %x, %x : (tensor<8x8xf16>, tensor<8x8xf16>) -> tensor<8x8xf16>
  %1 = amp.relu %0 : (tensor<8x8xf16>) -> tensor<8x8xf16>
  return %0, %1 : tensor<8x8xf16>, tensor<8x8xf16>
}

// CHECK-LABEL: plan @integers
// CHECK:      input
// CHECK-NEXT: kernel 'amp.matmul, amp.relu'
func.func @integers(%x: tensor<8x8xi32>) -> tensor<8x8xi32> {
  %0 = amp.matmul %x, %x : (tensor<8x8xi32>, tensor<8x8xi32>) -> tensor<8x8xi32>
  %1 = amp.relu %0 : (tensor<8x8xi32>) -> tensor<8x8xi32>
  return %1 : tensor<8x8xi32>
}
