// RUN: amp-opt %s --amp-insert-casts --amp-check-types | FileCheck %s

!t = tensor<4xf32>

// CHECK-LABEL: @one_cast_for_each_value_and_type
// CHECK-NEXT: %[[X:.*]] = amp.cast %arg0 : tensor<4xf32> to tensor<4xf16>
// CHECK-NEXT: %[[A:.*]] = amp.mul %[[X]], %[[X]]
// CHECK-NEXT: %[[WIDE:.*]] = amp.cast %[[A]] : tensor<4xf16> to tensor<4xf32>
// CHECK-NEXT: amp.add %[[A]], %[[X]]
// CHECK-NEXT: %[[E:.*]] = amp.exp %[[WIDE]]
// CHECK-NEXT: return %[[WIDE]], %[[E]]
func.func @one_cast_for_each_value_and_type(%x: !t) -> (!t, !t) {
  %a = amp.mul %x, %x {amp.type = f16} : (!t, !t) -> !t
  %b = amp.add %a, %x {amp.type = f16} : (!t, !t) -> !t
  %e = amp.exp %a : (!t) -> !t
  return %a, %e : !t, !t
}

// CHECK-LABEL: @no_cast_pairs
// CHECK-NEXT: %[[N:.*]] = amp.cast %arg1 : tensor<4xi64> to tensor<4xf16>
// CHECK-NEXT: %[[Y:.*]] = amp.add %arg0, %[[N]]
// CHECK-NEXT: return %[[Y]]
func.func @no_cast_pairs(%h: tensor<4xf16>, %n: tensor<4xi64>) -> tensor<4xf16> {
  %a = amp.cast %h : tensor<4xf16> to !t
  %b = amp.cast %n : tensor<4xi64> to !t
  %c = amp.add %a, %b {amp.type = f16} : (!t, !t) -> !t
  %y = amp.cast %c : !t to tensor<4xf16>
  return %y : tensor<4xf16>
}

// CHECK-LABEL: @constants
// CHECK-NEXT: %[[ONLY:.*]] = amp.constant dense<1.000000e+00> : tensor<4xf16>
// CHECK-NEXT: %[[SHARED:.*]] = amp.constant dense<2.000000e+00> : tensor<4xf32>
// CHECK-NEXT: %[[COPY:.*]] = amp.constant dense<2.000000e+00> : tensor<4xf16>
// CHECK-NEXT: %[[HUGE:.*]] = amp.constant dense<1.000000e+05> : tensor<4xf32>
// CHECK-NEXT: %[[CAST:.*]] = amp.cast %[[HUGE]]
// CHECK-NEXT: amp.sum %[[ONLY]], %[[COPY]], %[[CAST]]
// CHECK-NEXT: return %[[SHARED]]
func.func @constants() -> !t {
  %only = amp.constant dense<1.0> : !t
  %shared = amp.constant dense<2.0> : !t
  %huge = amp.constant dense<1.0e5> : !t
  %sum = amp.sum %only, %shared, %huge {amp.type = f16} : (!t, !t, !t) -> !t
  return %shared : !t
}
