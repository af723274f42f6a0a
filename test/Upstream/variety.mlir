// RUN: amp-opt %s --allow '*' | FileCheck %s

// The rarer ops and forms, all made low.

#rows = affine_map<(i, j, k) -> (i, k)>
#columns = affine_map<(i, j, k) -> (j, k)>
#sums = affine_map<(i, j, k) -> (i, j)>

// CHECK-LABEL: @contractions
// CHECK-COUNT-6: ins({{.*}}xf16>, tensor<{{.*}}xf16>) outs({{.*}}xf32>) ->
func.func @contractions(%x: tensor<4x4xf32>, %v: tensor<4xf32>, %b: tensor<2x4x4xf32>, %tiles: tensor<2x2x2x2xf32>, %one: tensor<1x1xf32>) -> (tensor<4xf32>, tensor<2x2x2x2xf32>) {
  %0 = linalg.matmul indexing_maps = [#rows, #columns, #sums] ins(%x, %x : tensor<4x4xf32>, tensor<4x4xf32>) outs(%x : tensor<4x4xf32>) -> tensor<4x4xf32>
  %1 = linalg.contract indexing_maps = [#rows, #columns, #sums] ins(%0, %x : tensor<4x4xf32>, tensor<4x4xf32>) outs(%0 : tensor<4x4xf32>) -> tensor<4x4xf32>
  %2 = linalg.batch_reduce_matmul ins(%b, %b : tensor<2x4x4xf32>, tensor<2x4x4xf32>) outs(%1 : tensor<4x4xf32>) -> tensor<4x4xf32>
  %3 = linalg.conv_2d ins(%2, %one : tensor<4x4xf32>, tensor<1x1xf32>) outs(%x : tensor<4x4xf32>) -> tensor<4x4xf32>
  %4 = linalg.vecmat ins(%v, %3 : tensor<4xf32>, tensor<4x4xf32>) outs(%v : tensor<4xf32>) -> tensor<4xf32>
  %5 = linalg.mmt4d ins(%tiles, %tiles : tensor<2x2x2x2xf32>, tensor<2x2x2x2xf32>) outs(%tiles : tensor<2x2x2x2xf32>) -> tensor<2x2x2x2xf32>
  return %4, %5 : tensor<4xf32>, tensor<2x2x2x2xf32>
}

// CHECK-LABEL: @elementwise
// CHECK:         linalg.fill ins({{.*}} : f32) outs({{.*}}xf32>) ->
// CHECK-COUNT-9: linalg.{{.*}} -> tensor<{{.*}}xf16>
// CHECK:         tensor.concat {{.*}} -> tensor<8x4xf16>
// CHECK:         tensor.insert_slice {{.*}} into tensor<8x4xf16>
// CHECK:         linalg.pack {{.*}} -> tensor<4x2x2x2xf16>
// CHECK:         linalg.pooling_nwc_sum {{.*}}ins({{.*}}xf16>, tensor<2xf32>) outs({{.*}}xf32>) ->
func.func @elementwise(%x: tensor<4x4xf32>, %mask: tensor<4x4xi1>, %number: f32) -> (tensor<4x2x2x2xf32>, tensor<1x7x4xf32>) {
  %empty = tensor.empty() : tensor<4x4xf32>
  %filled = linalg.fill ins(%number : f32) outs(%empty : tensor<4x4xf32>) -> tensor<4x4xf32>
  %0 = linalg.square ins(%x : tensor<4x4xf32>) outs(%empty : tensor<4x4xf32>) -> tensor<4x4xf32>
  %1 = linalg.rsqrt ins(%0 : tensor<4x4xf32>) outs(%empty : tensor<4x4xf32>) -> tensor<4x4xf32>
  %2 = linalg.reciprocal ins(%1 : tensor<4x4xf32>) outs(%empty : tensor<4x4xf32>) -> tensor<4x4xf32>
  %3 = linalg.select ins(%mask, %2, %filled : tensor<4x4xi1>, tensor<4x4xf32>, tensor<4x4xf32>) outs(%empty : tensor<4x4xf32>) -> tensor<4x4xf32>
  %4 = linalg.copy ins(%3 : tensor<4x4xf32>) outs(%empty : tensor<4x4xf32>) -> tensor<4x4xf32>
  %5 = linalg.powf ins(%4, %4 : tensor<4x4xf32>, tensor<4x4xf32>) outs(%empty : tensor<4x4xf32>) -> tensor<4x4xf32>
  %6 = linalg.erf ins(%5 : tensor<4x4xf32>) outs(%empty : tensor<4x4xf32>) -> tensor<4x4xf32>
  %7 = linalg.elementwise kind=#linalg.elementwise_kind<mul> ins(%6, %x : tensor<4x4xf32>, tensor<4x4xf32>) outs(%empty : tensor<4x4xf32>) -> tensor<4x4xf32>
  %8 = linalg.softmax dimension(1) ins(%7 : tensor<4x4xf32>) outs(%empty : tensor<4x4xf32>) -> tensor<4x4xf32>
  %9 = tensor.concat dim(0) %8, %7 : (tensor<4x4xf32>, tensor<4x4xf32>) -> tensor<8x4xf32>
  %10 = tensor.insert_slice %x into %9[2, 0] [4, 4] [1, 1] : tensor<4x4xf32> into tensor<8x4xf32>
  %tiles = tensor.empty() : tensor<4x2x2x2xf32>
  %11 = linalg.pack %10 inner_dims_pos = [0, 1] inner_tiles = [2, 2] into %tiles : tensor<8x4xf32> -> tensor<4x2x2x2xf32>
  %12 = tensor.expand_shape %10 [[0, 1], [2]] output_shape [1, 8, 4] : tensor<8x4xf32> into tensor<1x8x4xf32>
  %window = tensor.empty() : tensor<2xf32>
  %zeros = arith.constant dense<0.0> : tensor<1x7x4xf32>
  %13 = linalg.pooling_nwc_sum ins(%12, %window : tensor<1x8x4xf32>, tensor<2xf32>) outs(%zeros : tensor<1x7x4xf32>) -> tensor<1x7x4xf32>
  return %11, %13 : tensor<4x2x2x2xf32>, tensor<1x7x4xf32>
}

// CHECK-LABEL: @rare_tosa
// CHECK:         tosa.resize {{.*}} -> tensor<1x3x3x1xf16>
// CHECK:         tosa.scatter {{.*}} -> tensor<1x4x4xf16>
// CHECK:         tosa.argmax {{.*}}(tensor<1x4x4xf16>)
// CHECK:         tosa.abs {{.*}} -> tensor<*xf16>
// CHECK:         tosa.rfft2d {{.*}}(tensor<1x4x4xf32>)
func.func @rare_tosa(%image: tensor<1x2x2x1xf32>, %x: tensor<1x4x4xf32>, %rows: tensor<1x4xi32>, %any: tensor<*xf32>) -> (tensor<1x3x3x1xf32>, tensor<1x4xi32>, tensor<*xf32>, tensor<1x4x3xf32>) {
  %scale = tosa.const_shape {values = dense<[2, 1, 2, 1]> : tensor<4xindex>} : () -> !tosa.shape<4>
  %none = tosa.const_shape {values = dense<0> : tensor<2xindex>} : () -> !tosa.shape<2>
  %0 = tosa.resize %image, %scale, %none, %none {mode = "BILINEAR"} : (tensor<1x2x2x1xf32>, !tosa.shape<4>, !tosa.shape<2>, !tosa.shape<2>) -> tensor<1x3x3x1xf32>
  %1 = tosa.scatter %x, %rows, %x : (tensor<1x4x4xf32>, tensor<1x4xi32>, tensor<1x4x4xf32>) -> tensor<1x4x4xf32>
  %2 = tosa.argmax %1 {axis = 2 : i32} : (tensor<1x4x4xf32>) -> tensor<1x4xi32>
  %3 = tosa.abs %any : (tensor<*xf32>) -> tensor<*xf32>
  %4:2 = tosa.rfft2d %1 : (tensor<1x4x4xf32>) -> (tensor<1x4x3xf32>, tensor<1x4x3xf32>)
  return %0, %2, %3, %4#0 : tensor<1x3x3x1xf32>, tensor<1x4xi32>, tensor<*xf32>, tensor<1x4x3xf32>
}

// Calls and blocks keep their types.
// CHECK-LABEL: @blocks
// CHECK:         call @blocks({{.*}}) : (tensor<4xf32>) -> tensor<4xf32>
// CHECK:       ^bb1(%{{.*}}: tensor<4xf32>):
// CHECK:         linalg.negf {{.*}} -> tensor<4xf16>
func.func @blocks(%x: tensor<4xf32>) -> tensor<4xf32> {
  %0 = call @blocks(%x) : (tensor<4xf32>) -> tensor<4xf32>
  cf.br ^next(%0 : tensor<4xf32>)
^next(%y: tensor<4xf32>):
  %1 = linalg.negf ins(%y : tensor<4xf32>) outs(%y : tensor<4xf32>) -> tensor<4xf32>
  return %1 : tensor<4xf32>
}

// A splat is never expanded, and odd numbers and sizes do no harm.
// CHECK-LABEL: @extremes
// CHECK:         arith.constant dense<5.000000e-01> : tensor<1000000x1000000xf16>
func.func @extremes(%x: tensor<1x1000000xf32>, %none: tensor<0x0xf32>) -> (tensor<1x1000000xf32>, tensor<0x0xf32>) {
  %w = arith.constant dense<0.5> : tensor<1000000x1000000xf32>
  %nan = arith.constant dense<0x7FC00000> : tensor<1x1000000xf32>
  %infinity = arith.constant dense<0x7F800000> : tensor<1x1000000xf32>
  %0 = linalg.sub ins(%infinity, %infinity : tensor<1x1000000xf32>, tensor<1x1000000xf32>) outs(%x : tensor<1x1000000xf32>) -> tensor<1x1000000xf32>
  %1 = linalg.mul ins(%0, %nan : tensor<1x1000000xf32>, tensor<1x1000000xf32>) outs(%x : tensor<1x1000000xf32>) -> tensor<1x1000000xf32>
  %2 = linalg.matmul ins(%x, %w : tensor<1x1000000xf32>, tensor<1000000x1000000xf32>) outs(%1 : tensor<1x1000000xf32>) -> tensor<1x1000000xf32>
  %3 = linalg.matmul ins(%none, %none : tensor<0x0xf32>, tensor<0x0xf32>) outs(%none : tensor<0x0xf32>) -> tensor<0x0xf32>
  return %2, %3 : tensor<1x1000000xf32>, tensor<0x0xf32>
}
