// RUN: amp-opt %s --amp-check-shapes --split-input-file --verify-diagnostics | FileCheck %s

// Sizes are followed symbolically, so the -1 resolves.
// CHECK-LABEL: @arithmetic
// CHECK: amp.reshape {{.*}} -> tensor<?x?x4x16xf32>
func.func @arithmetic(%x: tensor<?x?x64xf32>) {
  %sizes = amp.shape %x {end = 2} : (tensor<?x?x64xf32>) -> tensor<*xi64>
  %heads = amp.constant dense<[4, -1]> : tensor<2xi64>
  %target = amp.concat %sizes, %heads {axis = 0} : (tensor<*xi64>, tensor<2xi64>) -> tensor<*xi64>
  %y = amp.reshape %x, %target : (tensor<?x?x64xf32>, tensor<*xi64>) -> tensor<*xf32>
  return
}

// -----

// CHECK-LABEL: @foreign
// CHECK: amp.foreign {{.*}} -> tensor<1x2x6x6xf32>
func.func @foreign(%x: tensor<1x8x3x3xf32>) {
  %y = amp.foreign "DepthToSpace"(%x) {parameters = {blocksize = 2}} : (tensor<1x8x3x3xf32>) -> tensor<*xf32>
  return
}

// -----

// A state that grows has no fixed size.
// CHECK-LABEL: @loop
// CHECK: amp.loop {{.*}} -> tensor<?x3xf32>
func.func @loop(%n: tensor<i64>, %c: tensor<i1>, %x: tensor<2x3xf32>) {
  %y = amp.loop %n, %c, %x : (tensor<i64>, tensor<i1>, tensor<2x3xf32>) -> tensor<*xf32> {
  ^body(%i: tensor<i64>, %go: tensor<i1>, %s: tensor<*xf32>):
    %t = amp.concat %s, %x {axis = 0} : (tensor<*xf32>, tensor<2x3xf32>) -> tensor<*xf32>
    amp.yield %go, %t : tensor<i1>, tensor<*xf32>
  }
  return
}

// -----

// The second concat only follows from the first, and is not reported.
// expected-note @below {{input 0 is 2x3x4, from input 'input0'}}
// expected-note @below {{input 1 is 5x6x4, from input 'input1'}}
func.func @concat(%a: tensor<2x3x4xf32>, %b: tensor<5x6x4xf32>) {
  // expected-error @below {{joins along axis 2, but 2x3x4 and 5x6x4 differ on axes 0 and 1}}
  %j = amp.concat %a, %b {axis = -1} : (tensor<2x3x4xf32>, tensor<5x6x4xf32>) -> tensor<*xf32>
  %k = amp.concat %j, %b {axis = -1} : (tensor<*xf32>, tensor<5x6x4xf32>) -> tensor<*xf32>
  return
}

// -----

// expected-note @below {{input 0 is 3x7}}
func.func @reshape(%x: tensor<3x7xf32>) {
  %two = amp.constant dense<2> : tensor<i64>
  %sizes = amp.shape %x : (tensor<3x7xf32>) -> tensor<*xi64>
  %halves = amp.div %sizes, %two : (tensor<*xi64>, tensor<i64>) -> tensor<*xi64>
  // expected-note @below {{input 1 holds 2, 6, from amp.mul; 2 is (3 / 2) * 2, at amp.div and amp.mul}}
  %target = amp.mul %halves, %two : (tensor<*xi64>, tensor<i64>) -> tensor<*xi64>
  // expected-note @below {{help: giving amp.reshape the target 3x7 makes the whole graph check}}
  // expected-error @below {{cannot reshape 3x7 (21 elements) to 2x6 (12 elements)}}
  %y = amp.reshape %x, %target : (tensor<3x7xf32>, tensor<*xi64>) -> tensor<*xf32>
  return
}

// -----

// expected-note @below {{input 0 is [batch]x6}}
func.func @reshape_for_any_batch(%x: tensor<?x6xf32> {amp.dims = ["batch", ""]}) {
  // expected-note @below {{input 1 holds 0, 4, from constant; 4 is fixed in the model}}
  %target = amp.constant dense<[0, 4]> : tensor<2xi64>
  // expected-note @below {{help: giving amp.reshape the target 0x6 makes the whole graph check}}
  // expected-error @below {{cannot reshape [batch]x6 (6*batch elements) to [batch]x4 (4*batch elements)}}
  %y = amp.reshape %x, %target : (tensor<?x6xf32>, tensor<2xi64>) -> tensor<*xf32>
  return
}

// -----

// Empty scales stand for none, also where nothing is known of the sizes.
// CHECK-LABEL: @resize
// CHECK: amp.resize {{.*}} -> tensor<?x?xf32>
func.func @resize(%x: tensor<2x2xf32>, %sizes: tensor<?xi64>) {
  %empty = amp.constant dense<> : tensor<0xf32>
  %y = amp.resize %x, %empty, %empty, %sizes : (tensor<2x2xf32>, tensor<0xf32>, tensor<0xf32>, tensor<?xi64>) -> tensor<*xf32>
  return
}

// -----

// CHECK: @callee(%arg0: tensor<4xf32>) -> tensor<*xf32>
func.func @callee(%x: tensor<4xf32>) -> tensor<*xf32> {
  %y = amp.relu %x : (tensor<4xf32>) -> tensor<*xf32>
  return %y : tensor<*xf32>
}

// CHECK-LABEL: @stale
// CHECK: amp.relu {{.*}} -> tensor<4xf32>
func.func @stale(%x: tensor<4xf32>) {
  // expected-warning @below {{amp.relu is annotated as 'tensor<7xf32>', but gives 'tensor<4xf32>'}}
  %a = amp.relu %x : (tensor<4xf32>) -> tensor<7xf32>
  %b = func.call @callee(%x) : (tensor<4xf32>) -> tensor<*xf32>
  return
}

// CHECK-LABEL: @empty_reshape
func.func @empty_reshape(%x: tensor<0x6xf32>) -> tensor<*xf32> {
  %k = amp.constant dense<[0, 2, -1]> : tensor<3xi64>
  // CHECK: amp.reshape {{.*}} -> tensor<0x2x?xf32>
  %y = amp.reshape %x, %k : (tensor<0x6xf32>, tensor<3xi64>) -> tensor<*xf32>
  return %y : tensor<*xf32>
}
