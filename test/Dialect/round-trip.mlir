// RUN: amp-opt %s --amp-check-types | amp-opt --amp-check-types | FileCheck %s
// RUN: amp-opt %s --amp-check-types --mlir-print-op-generic | amp-opt --amp-check-types | FileCheck %s

// CHECK: #Celu = #amp.signature<"Celu" (T0) -> (T0) where T0: [f32]>
#Celu = #amp.signature<"Celu" (T0) -> (T0) where T0: [f32]>

// CHECK-LABEL: @ops
func.func @ops(%x: tensor<1x2x4x4xf32>, %w: tensor<2x2x1x1xf32>) -> tensor<*xf16> {
  // CHECK: amp.conv %arg0, %arg1 {strides = array<i64: 2, 2>} : (tensor<1x2x4x4xf32>, tensor<2x2x1x1xf32>) -> tensor<*xf32>
  %conv = amp.conv %x, %w {strides = array<i64: 2, 2>} : (tensor<1x2x4x4xf32>, tensor<2x2x1x1xf32>) -> tensor<*xf32>
  // CHECK: %[[NONE:.*]] = amp.none
  %none = amp.none
  // CHECK: %[[SIX:.*]] = amp.constant dense<6.000000e+00> : tensor<f32>
  %six = amp.constant dense<6.0> : tensor<f32>
  // CHECK: amp.clip %{{.*}}, %[[NONE]], %[[SIX]] :
  %clip = amp.clip %conv, %none, %six : (tensor<*xf32>, none, tensor<f32>) -> tensor<*xf32>
  // CHECK: amp.foreign "Celu"(%{{.*}}) {amp.signature = #Celu, parameters = {alpha = 2.000000e+00 : f32}}
  %celu = amp.foreign "Celu"(%clip) {amp.signature = #Celu, parameters = {alpha = 2.0 : f32}} : (tensor<*xf32>) -> tensor<*xf32>
  // CHECK: -> (!amp.sequence<f32>, tensor<!amp.opaque<"string">>)
  %parts, %text = amp.foreign "my::Op"(%celu) : (tensor<*xf32>) -> (!amp.sequence<f32>, tensor<!amp.opaque<"string">>)
  // CHECK: amp.cast %{{.*}} : tensor<*xf32> to tensor<*xf16>
  %y = amp.cast %celu : tensor<*xf32> to tensor<*xf16>
  return %y : tensor<*xf16>
}

// CHECK-LABEL: @regions
func.func @regions(%c: tensor<i1>, %n: tensor<i64>, %x: tensor<4xf32>) -> tensor<4xf32> {
  // CHECK: amp.if %arg0 : (tensor<i1>) -> tensor<4xf32> {
  // CHECK: } else {
  %a = amp.if %c : (tensor<i1>) -> tensor<4xf32> {
    amp.yield %x : tensor<4xf32>
  } else {
    amp.yield %x : tensor<4xf32>
  }
  // CHECK: amp.loop %arg1, %arg0, %{{.*}} : (tensor<i64>, tensor<i1>, tensor<4xf32>) -> tensor<4xf32> {
  %b = amp.loop %n, %c, %a : (tensor<i64>, tensor<i1>, tensor<4xf32>) -> tensor<4xf32> {
  ^body(%i: tensor<i64>, %go: tensor<i1>, %s: tensor<4xf32>):
    amp.yield %go, %s : tensor<i1>, tensor<4xf32>
  }
  // CHECK: amp.scan %{{.*}} {num_scan_inputs = 1 : i64}
  %y = amp.scan %b {num_scan_inputs = 1} : (tensor<4xf32>) -> tensor<4xf32> {
  ^body(%item: tensor<f32>):
    amp.yield %item : tensor<f32>
  }
  return %y : tensor<4xf32>
}
