// RUN: amp-opt %s --amp-specialize | FileCheck %s

// The branch that would fail is not taken, so it is no error.
// CHECK-LABEL: @main
// CHECK-NEXT: %[[TARGET:.*]] = amp.constant dense<6> : tensor<1xi64>
// CHECK-NEXT: %[[Y:.*]] = amp.reshape %arg0, %[[TARGET]] : {{.*}} -> tensor<6xf32>
// CHECK-NEXT: return %[[Y]]
func.func @main(%x: tensor<2x3xf32>) -> tensor<*xf32> {
  %sizes = amp.shape %x : (tensor<2x3xf32>) -> tensor<*xi64>
  %count = amp.reduce_prod %sizes : (tensor<*xi64>) -> tensor<*xi64>
  %one = amp.constant dense<1> : tensor<1xi64>
  %single = amp.equal %count, %one : (tensor<*xi64>, tensor<1xi64>) -> tensor<*xi1>
  %y = amp.if %single : (tensor<*xi1>) -> tensor<*xf32> {
    %a = amp.reshape %x, %one : (tensor<2x3xf32>, tensor<1xi64>) -> tensor<*xf32>
    amp.yield %a : tensor<*xf32>
  } else {
    %b = amp.reshape %x, %count : (tensor<2x3xf32>, tensor<*xi64>) -> tensor<*xf32>
    amp.yield %b : tensor<*xf32>
  }
  return %y : tensor<*xf32>
}
