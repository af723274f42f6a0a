// RUN: amp-opt %s | FileCheck %s -DLOW=f16
// RUN: amp-opt %s --dtype bf16 | FileCheck %s -DLOW=bf16

// test_numbers.py also runs each function, before and after.

// The weights, the bias and the zero points are narrowed. A clamp's limits take
// its type, where one that stands for no limit may become infinite.
// CHECK-LABEL: @convolutions
// CHECK-NOT:     "tosa.const"{{.*}}xf32>
// CHECK:         tosa.conv2d {{.*}}acc_type = f32{{.*}} -> tensor<1x8x8x4x[[LOW]]>
// CHECK-NEXT:    tosa.clamp {{.*}}min_val = 0.000000e+00 : [[LOW]]
// CHECK-NEXT:    tosa.max_pool2d {{.*}} -> tensor<1x4x4x4x[[LOW]]>
// CHECK-NEXT:    tosa.depthwise_conv2d {{.*}}acc_type = f32{{.*}} -> tensor<1x4x4x4x[[LOW]]>
// CHECK-NEXT:    tosa.avg_pool2d {{.*}}acc_type = f32{{.*}} -> tensor<1x2x2x4x[[LOW]]>
// CHECK-NEXT:    tosa.transpose_conv2d {{.*}}acc_type = f32{{.*}} -> tensor<1x4x4x4x[[LOW]]>
// CHECK-NEXT:    tosa.cast {{.*}} -> tensor<1x4x4x4xf32>
// CHECK-NEXT:    return
func.func @convolutions(%x: tensor<1x8x8x3xf32>, %w: tensor<4x3x3x3xf32>, %d: tensor<3x3x4x1xf32>) -> tensor<1x4x4x4xf32> {
  %zero = "tosa.const"() <{values = dense<0.0> : tensor<1xf32>}> : () -> tensor<1xf32>
  %bias = "tosa.const"() <{values = dense<[0.1, -0.2, 0.3, 0.4]> : tensor<4xf32>}> : () -> tensor<4xf32>
  %up = "tosa.const"() <{values = dense<0.3> : tensor<4x2x2x4xf32>}> : () -> tensor<4x2x2x4xf32>
  %0 = tosa.conv2d %x, %w, %bias, %zero, %zero {acc_type = f32, dilation = array<i64: 1, 1>, pad = array<i64: 1, 1, 1, 1>, stride = array<i64: 1, 1>} : (tensor<1x8x8x3xf32>, tensor<4x3x3x3xf32>, tensor<4xf32>, tensor<1xf32>, tensor<1xf32>) -> tensor<1x8x8x4xf32>
  %1 = tosa.clamp %0 {min_val = 0.0 : f32, max_val = 3.40282347E+38 : f32} : (tensor<1x8x8x4xf32>) -> tensor<1x8x8x4xf32>
  %2 = tosa.max_pool2d %1 {kernel = array<i64: 2, 2>, pad = array<i64: 0, 0, 0, 0>, stride = array<i64: 2, 2>} : (tensor<1x8x8x4xf32>) -> tensor<1x4x4x4xf32>
  %3 = tosa.depthwise_conv2d %2, %d, %bias, %zero, %zero {acc_type = f32, dilation = array<i64: 1, 1>, pad = array<i64: 1, 1, 1, 1>, stride = array<i64: 1, 1>} : (tensor<1x4x4x4xf32>, tensor<3x3x4x1xf32>, tensor<4xf32>, tensor<1xf32>, tensor<1xf32>) -> tensor<1x4x4x4xf32>
  %4 = tosa.avg_pool2d %3, %zero, %zero {acc_type = f32, kernel = array<i64: 2, 2>, pad = array<i64: 0, 0, 0, 0>, stride = array<i64: 2, 2>} : (tensor<1x4x4x4xf32>, tensor<1xf32>, tensor<1xf32>) -> tensor<1x2x2x4xf32>
  %5 = tosa.transpose_conv2d %4, %up, %bias, %zero, %zero {acc_type = f32, out_pad = array<i64: 0, 0, 0, 0>, stride = array<i64: 2, 2>} : (tensor<1x2x2x4xf32>, tensor<4x2x2x4xf32>, tensor<4xf32>, tensor<1xf32>, tensor<1xf32>) -> tensor<1x4x4x4xf32>
  return %5 : tensor<1x4x4x4xf32>
}

// CHECK-LABEL: @volume
// CHECK:         tosa.conv3d {{.*}}acc_type = f32{{.*}} -> tensor<1x2x2x2x2x[[LOW]]>
func.func @volume(%x: tensor<1x4x4x4x2xf32>, %w: tensor<2x3x3x3x2xf32>, %bias: tensor<2xf32>) -> tensor<1x2x2x2x2xf32> {
  %zero = "tosa.const"() <{values = dense<0.0> : tensor<1xf32>}> : () -> tensor<1xf32>
  %0 = tosa.conv3d %x, %w, %bias, %zero, %zero {acc_type = f32, dilation = array<i64: 1, 1, 1>, pad = array<i64: 0, 0, 0, 0, 0, 0>, stride = array<i64: 1, 1, 1>} : (tensor<1x4x4x4x2xf32>, tensor<2x3x3x3x2xf32>, tensor<2xf32>, tensor<1xf32>, tensor<1xf32>) -> tensor<1x2x2x2x2xf32>
  return %0 : tensor<1x2x2x2x2xf32>
}

// A matmul gives f32. The scores here are far beyond what f16's exp can take.
// CHECK-LABEL: @attention
// CHECK:         tosa.transpose
// CHECK:         tosa.matmul {{.*}}(tensor<1x8x16x[[LOW]]>, tensor<1x16x8x[[LOW]]>, {{.*}} -> tensor<1x8x8xf32>
// CHECK:         tosa.exp {{.*}} -> tensor<1x8x8xf32>
// CHECK-NEXT:    tosa.reduce_sum {{.*}} -> tensor<1x8x1xf32>
// CHECK-NEXT:    tosa.reciprocal {{.*}} -> tensor<1x8x1xf32>
// CHECK-NEXT:    tosa.mul {{.*}} -> tensor<1x8x8xf32>
// CHECK:         tosa.matmul {{.*}}(tensor<1x8x8x[[LOW]]>, tensor<1x8x16x[[LOW]]>, {{.*}} -> tensor<1x8x16xf32>
func.func @attention(%q: tensor<1x8x16xf32>, %k: tensor<1x8x16xf32>, %v: tensor<1x8x16xf32>) -> tensor<1x8x16xf32> {
  %zero = "tosa.const"() <{values = dense<0.0> : tensor<1xf32>}> : () -> tensor<1xf32>
  %shift = "tosa.const"() <{values = dense<0> : tensor<1xi8>}> : () -> tensor<1xi8>
  %offset = "tosa.const"() <{values = dense<20.0> : tensor<1x1x1xf32>}> : () -> tensor<1x1x1xf32>
  %0 = tosa.transpose %k {perms = array<i32: 0, 2, 1>} : (tensor<1x8x16xf32>) -> tensor<1x16x8xf32>
  %1 = tosa.matmul %q, %0, %zero, %zero : (tensor<1x8x16xf32>, tensor<1x16x8xf32>, tensor<1xf32>, tensor<1xf32>) -> tensor<1x8x8xf32>
  %2 = tosa.add %1, %offset : (tensor<1x8x8xf32>, tensor<1x1x1xf32>) -> tensor<1x8x8xf32>
  %3 = tosa.exp %2 : (tensor<1x8x8xf32>) -> tensor<1x8x8xf32>
  %4 = tosa.reduce_sum %3 {axis = 2 : i32} : (tensor<1x8x8xf32>) -> tensor<1x8x1xf32>
  %5 = tosa.reciprocal %4 : (tensor<1x8x1xf32>) -> tensor<1x8x1xf32>
  %6 = tosa.mul %3, %5, %shift : (tensor<1x8x8xf32>, tensor<1x8x1xf32>, tensor<1xi8>) -> tensor<1x8x8xf32>
  %7 = tosa.matmul %6, %v, %zero, %zero : (tensor<1x8x8xf32>, tensor<1x8x16xf32>, tensor<1xf32>, tensor<1xf32>) -> tensor<1x8x16xf32>
  return %7 : tensor<1x8x16xf32>
}

// The guards keep a written-out norm wide, and what follows it goes low again.
// CHECK-LABEL: @norm
// CHECK:         tosa.mul {{.*}}its products are summed{{.*}} -> tensor<1x8x16xf32>
// CHECK:         tosa.rsqrt {{.*}} -> tensor<1x8x1xf32>
// CHECK:         tosa.tanh {{.*}} -> tensor<1x8x16x[[LOW]]>
func.func @norm(%x: tensor<1x8x16xf32>, %w: tensor<1x16x16xf32>) -> tensor<1x8x16xf32> {
  %zero = "tosa.const"() <{values = dense<0.0> : tensor<1xf32>}> : () -> tensor<1xf32>
  %shift = "tosa.const"() <{values = dense<0> : tensor<1xi8>}> : () -> tensor<1xi8>
  %large = "tosa.const"() <{values = dense<200.0> : tensor<1x1x1xf32>}> : () -> tensor<1x1x1xf32>
  %epsilon = "tosa.const"() <{values = dense<1.0e-12> : tensor<1x1x1xf32>}> : () -> tensor<1x1x1xf32>
  %0 = tosa.matmul %x, %w, %zero, %zero : (tensor<1x8x16xf32>, tensor<1x16x16xf32>, tensor<1xf32>, tensor<1xf32>) -> tensor<1x8x16xf32>
  %1 = tosa.mul %0, %large, %shift : (tensor<1x8x16xf32>, tensor<1x1x1xf32>, tensor<1xi8>) -> tensor<1x8x16xf32>
  %2 = tosa.mul %1, %1, %shift : (tensor<1x8x16xf32>, tensor<1x8x16xf32>, tensor<1xi8>) -> tensor<1x8x16xf32>
  %3 = tosa.reduce_sum %2 {axis = 2 : i32} : (tensor<1x8x16xf32>) -> tensor<1x8x1xf32>
  %4 = tosa.add %3, %epsilon : (tensor<1x8x1xf32>, tensor<1x1x1xf32>) -> tensor<1x8x1xf32>
  %5 = tosa.rsqrt %4 : (tensor<1x8x1xf32>) -> tensor<1x8x1xf32>
  %6 = tosa.mul %1, %5, %shift : (tensor<1x8x16xf32>, tensor<1x8x1xf32>, tensor<1xi8>) -> tensor<1x8x16xf32>
  %7 = tosa.tanh %6 : (tensor<1x8x16xf32>) -> tensor<1x8x16xf32>
  %8 = tosa.matmul %7, %w, %zero, %zero : (tensor<1x8x16xf32>, tensor<1x16x16xf32>, tensor<1xf32>, tensor<1xf32>) -> tensor<1x8x16xf32>
  return %8 : tensor<1x8x16xf32>
}

// CHECK-LABEL: @moves
// CHECK:         tosa.matmul
// CHECK-NEXT:    tosa.cast
// CHECK-NOT:     tosa.cast
// CHECK:         tosa.matmul {{.*}}(tensor<1x8x8x[[LOW]]>
func.func @moves(%x: tensor<1x4x8xf32>, %w: tensor<1x8x8xf32>) -> tensor<1x8x8xf32> {
  %zero = "tosa.const"() <{values = dense<0.0> : tensor<1xf32>}> : () -> tensor<1xf32>
  %rows = "tosa.const"() <{values = dense<[[3, 0, 9, 1, 4, 4, 2, 7]]> : tensor<1x8xi32>}> : () -> tensor<1x8xi32>
  %mask = "tosa.const"() <{values = dense<[[[true, false, true, true, false, true, true, false]]]> : tensor<1x1x8xi1>}> : () -> tensor<1x1x8xi1>
  %padding = tosa.const_shape {values = dense<[0, 0, 1, 1, 0, 0]> : tensor<6xindex>} : () -> !tosa.shape<6>
  %start = tosa.const_shape {values = dense<0> : tensor<3xindex>} : () -> !tosa.shape<3>
  %size = tosa.const_shape {values = dense<[1, 8, 4]> : tensor<3xindex>} : () -> !tosa.shape<3>
  %twice = tosa.const_shape {values = dense<[1, 1, 2]> : tensor<3xindex>} : () -> !tosa.shape<3>
  %image = tosa.const_shape {values = dense<[1, 4, 4, 4]> : tensor<4xindex>} : () -> !tosa.shape<4>
  %square = tosa.const_shape {values = dense<[1, 8, 8]> : tensor<3xindex>} : () -> !tosa.shape<3>
  %0 = tosa.matmul %x, %w, %zero, %zero : (tensor<1x4x8xf32>, tensor<1x8x8xf32>, tensor<1xf32>, tensor<1xf32>) -> tensor<1x4x8xf32>
  %1 = tosa.negate %0, %zero, %zero : (tensor<1x4x8xf32>, tensor<1xf32>, tensor<1xf32>) -> tensor<1x4x8xf32>
  %2 = tosa.concat %0, %1 {axis = 1 : i32} : (tensor<1x4x8xf32>, tensor<1x4x8xf32>) -> tensor<1x8x8xf32>
  %3 = tosa.pad %2, %padding, %zero : (tensor<1x8x8xf32>, !tosa.shape<6>, tensor<1xf32>) -> tensor<1x10x8xf32>
  %4 = tosa.gather %3, %rows : (tensor<1x10x8xf32>, tensor<1x8xi32>) -> tensor<1x8x8xf32>
  %5 = tosa.slice %4, %start, %size : (tensor<1x8x8xf32>, !tosa.shape<3>, !tosa.shape<3>) -> tensor<1x8x4xf32>
  %6 = tosa.tile %5, %twice : (tensor<1x8x4xf32>, !tosa.shape<3>) -> tensor<1x8x8xf32>
  %7 = tosa.reshape %6, %image : (tensor<1x8x8xf32>, !tosa.shape<4>) -> tensor<1x4x4x4xf32>
  %8 = tosa.reverse %7 {axis = 2 : i32} : (tensor<1x4x4x4xf32>) -> tensor<1x4x4x4xf32>
  %9 = tosa.reshape %8, %square : (tensor<1x4x4x4xf32>, !tosa.shape<3>) -> tensor<1x8x8xf32>
  %10 = tosa.sigmoid %9 : (tensor<1x8x8xf32>) -> tensor<1x8x8xf32>
  %11 = tosa.select %mask, %10, %2 : (tensor<1x1x8xi1>, tensor<1x8x8xf32>, tensor<1x8x8xf32>) -> tensor<1x8x8xf32>
  %12 = tosa.matmul %11, %w, %zero, %zero : (tensor<1x8x8xf32>, tensor<1x8x8xf32>, tensor<1xf32>, tensor<1xf32>) -> tensor<1x8x8xf32>
  return %12 : tensor<1x8x8xf32>
}

// CHECK-LABEL: @branch
// CHECK:         tosa.cond_if{{.*}}tensor<1x8x8x[[LOW]]>
// CHECK-NOT:     tosa.cast
// CHECK:         tosa.matmul
func.func @branch(%x: tensor<1x8x8xf32>, %w: tensor<1x8x8xf32>) -> tensor<1x8x8xf32> {
  %zero = "tosa.const"() <{values = dense<0.0> : tensor<1xf32>}> : () -> tensor<1xf32>
  %yes = "tosa.const"() <{values = dense<true> : tensor<i1>}> : () -> tensor<i1>
  %0 = tosa.matmul %x, %w, %zero, %zero : (tensor<1x8x8xf32>, tensor<1x8x8xf32>, tensor<1xf32>, tensor<1xf32>) -> tensor<1x8x8xf32>
  %1 = tosa.cond_if %yes -> (tensor<1x8x8xf32>) {
    %2 = tosa.tanh %0 : (tensor<1x8x8xf32>) -> tensor<1x8x8xf32>
    tosa.yield %2 : tensor<1x8x8xf32>
  } else {
    tosa.yield %0 : tensor<1x8x8xf32>
  }
  %3 = tosa.matmul %1, %w, %zero, %zero : (tensor<1x8x8xf32>, tensor<1x8x8xf32>, tensor<1xf32>, tensor<1xf32>) -> tensor<1x8x8xf32>
  return %3 : tensor<1x8x8xf32>
}

// A recurrent state goes low, and a running sum does not.
// CHECK-LABEL: @loop
// CHECK:         tosa.while_loop {{.*}} : (tensor<i32>, tensor<1x8x8x[[LOW]]>, tensor<1x8x8xf32>)
// CHECK:         tosa.add {{.*}}it accumulates over the trips of tosa.while_loop
func.func @loop(%x: tensor<1x8x8xf32>, %w: tensor<1x8x8xf32>) -> tensor<1x8x8xf32> {
  %zero = "tosa.const"() <{values = dense<0.0> : tensor<1xf32>}> : () -> tensor<1xf32>
  %none = "tosa.const"() <{values = dense<0.0> : tensor<1x8x8xf32>}> : () -> tensor<1x8x8xf32>
  %first = "tosa.const"() <{values = dense<0> : tensor<i32>}> : () -> tensor<i32>
  %step = "tosa.const"() <{values = dense<1> : tensor<i32>}> : () -> tensor<i32>
  %trips = "tosa.const"() <{values = dense<3> : tensor<i32>}> : () -> tensor<i32>
  %start = tosa.matmul %x, %w, %zero, %zero : (tensor<1x8x8xf32>, tensor<1x8x8xf32>, tensor<1xf32>, tensor<1xf32>) -> tensor<1x8x8xf32>
  %0:3 = tosa.while_loop (%i = %first, %h = %start, %sum = %none) : (tensor<i32>, tensor<1x8x8xf32>, tensor<1x8x8xf32>) -> (tensor<i32>, tensor<1x8x8xf32>, tensor<1x8x8xf32>) {
    %more = tosa.greater %trips, %i : (tensor<i32>, tensor<i32>) -> tensor<i1>
    tosa.yield %more : tensor<i1>
  } do {
  ^bb0(%i: tensor<i32>, %h: tensor<1x8x8xf32>, %sum: tensor<1x8x8xf32>):
    %1 = tosa.matmul %h, %w, %zero, %zero : (tensor<1x8x8xf32>, tensor<1x8x8xf32>, tensor<1xf32>, tensor<1xf32>) -> tensor<1x8x8xf32>
    %2 = tosa.tanh %1 : (tensor<1x8x8xf32>) -> tensor<1x8x8xf32>
    %3 = tosa.add %sum, %1 : (tensor<1x8x8xf32>, tensor<1x8x8xf32>) -> tensor<1x8x8xf32>
    %4 = tosa.add %i, %step : (tensor<i32>, tensor<i32>) -> tensor<i32>
    tosa.yield %4, %2, %3 : tensor<i32>, tensor<1x8x8xf32>, tensor<1x8x8xf32>
  }
  return %0#2 : tensor<1x8x8xf32>
}
