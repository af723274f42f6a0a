// RUN: amp-opt %s --auto-mixed-precision | FileCheck %s
// RUN: amp-opt %s --auto-mixed-precision --lists-only | FileCheck %s --check-prefix=LISTS

!t = tensor<8x8xf32>
!big = tensor<64x8x8xf32>

// Low, the sum would need a cast down and a cast up of a large tensor.
// CHECK-LABEL: @casts_outweigh_the_op
// CHECK: amp.add {{.*}}f32 moves no more bytes{{.*}} -> tensor<64x8x8xf32>
// LISTS-LABEL: @casts_outweigh_the_op
// LISTS: amp.add {{.*}} -> tensor<64x8x8xf16>
func.func @casts_outweigh_the_op(%x: !t, %other: !big) -> !big {
  %h = amp.matmul %x, %x : (!t, !t) -> !t
  %y = amp.add %h, %other : (!t, !big) -> !big
  return %y : !big
}

// CHECK-LABEL: @cast_where_it_is_small
// CHECK: amp.cast {{.*}} tensor<8x8xf16> to tensor<8x8xf32>
// CHECK: amp.expand {{.*}} -> tensor<64x8x8xf32>
// CHECK-NEXT: return
func.func @cast_where_it_is_small(%x: !t) -> !big {
  %h = amp.matmul %x, %x : (!t, !t) -> !t
  %shape = amp.constant dense<[64, 8, 8]> : tensor<3xi64>
  %y = amp.expand %h, %shape : (!t, tensor<3xi64>) -> !big
  return %y : !big
}

// Rounding would save bytes, but no allow op asks for it.
// CHECK-LABEL: @wide_to_wide_never_rounds
// CHECK-NOT: amp.{{relu|neg|abs}} {{.*}}xf16>
// CHECK: return
func.func @wide_to_wide_never_rounds(%x: !t) -> (!t, !t) {
  %a = amp.relu %x : (!t) -> !t
  %b = amp.neg %a : (!t) -> !t
  %c = amp.abs %b : (!t) -> !t
  %d = amp.neg %c : (!t) -> !t
  %h = amp.matmul %x, %d : (!t, !t) -> !t
  return %d, %h : !t, !t
}
