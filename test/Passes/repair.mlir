// RUN: amp-opt %s --amp-repair --amp-check-types --verify-diagnostics | FileCheck %s

// f16 with bf16 gives f32. What follows widens too, and the output keeps its type.
// CHECK-LABEL: @widest
// CHECK-DAG: %[[H:.*]] = amp.cast %arg0 : tensor<4xf16> to tensor<4xf32>
// CHECK-DAG: %[[B:.*]] = amp.cast %arg1 : tensor<4xbf16> to tensor<4xf32>
// CHECK: %[[M:.*]] = amp.mul %[[H]], %[[B]] : {{.*}} -> tensor<4xf32>
// CHECK: %[[R:.*]] = amp.relu %[[M]] : {{.*}} -> tensor<4xf32>
// CHECK: %[[Y:.*]] = amp.cast %[[R]] : tensor<4xf32> to tensor<4xf16>
// CHECK: return %[[Y]]
func.func @widest(%h: tensor<4xf16>, %b: tensor<4xbf16>) -> tensor<4xf16> {
  // expected-remark @below {{repaired amp.mul: its operands were 'f16' and 'bf16'}}
  %m = amp.mul %h, %b : (tensor<4xf16>, tensor<4xbf16>) -> tensor<4xf16>
  %y = amp.relu %m : (tensor<4xf16>) -> tensor<4xf16>
  return %y : tensor<4xf16>
}

// CHECK-LABEL: @constant
// CHECK-NEXT: amp.constant dense<2.000000e+00> : tensor<f32>
// CHECK-NEXT: amp.where
func.func @constant(%c: tensor<4xi1>, %x: tensor<4xf32>) -> tensor<4xf32> {
  %two = amp.constant dense<2.0> : tensor<f16>
  // expected-remark @below {{repaired amp.where}}
  %y = amp.where %c, %x, %two : (tensor<4xi1>, tensor<4xf32>, tensor<f16>) -> tensor<4xf32>
  return %y : tensor<4xf32>
}
