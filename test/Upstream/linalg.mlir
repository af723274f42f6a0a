// RUN: amp-opt %s | FileCheck %s -DLOW=f16
// RUN: amp-opt %s --dtype bf16 | FileCheck %s -DLOW=bf16
// RUN: amp-opt %s --mlir-print-op-generic | FileCheck %s --check-prefix=BODY

// test_numbers.py also runs each function, before and after.

// The factors go low and the sums stay f32. An empty tensor or a fill that is
// needed in both types is made twice, not cast.
// CHECK-LABEL: @layers
// CHECK:         arith.constant dense_resource<{{.*}}> : tensor<4x8x[[LOW]]>
// CHECK:         linalg.transpose ins({{.*}} : tensor<4x8x[[LOW]]>)
// CHECK:         linalg.matmul {{.*}}tensor<8x8x[[LOW]]>, tensor<8x4x[[LOW]]>) outs({{.*}} : tensor<8x4xf32>)
// CHECK-NEXT:    arith.truncf
// CHECK-NOT:     arith.{{truncf|extf}}
// CHECK:         linalg.add {{.*}} -> tensor<8x4x[[LOW]]>
// CHECK-NEXT:    linalg.max {{.*}} -> tensor<8x4x[[LOW]]>
// CHECK-NEXT:    linalg.elementwise {{.*}} -> tensor<8x4x[[LOW]]>
// CHECK-NEXT:    linalg.matmul {{.*}}tensor<8x4x[[LOW]]>, tensor<4x4x[[LOW]]>) outs({{.*}} : tensor<8x4xf32>)
// CHECK-NEXT:    return
// BODY:          "linalg.matmul"
// BODY-NEXT:     ^bb0(%{{.*}}: f16, %{{.*}}: f16, %{{.*}}: f32)
// BODY-COUNT-2:  "arith.extf"
// BODY-NEXT:     "arith.mulf"{{.*}} -> f32
// BODY-NEXT:     "arith.addf"{{.*}} -> f32
func.func @layers(%x: tensor<8x8xf32>, %second: tensor<4x4xf32>) -> tensor<8x4xf32> {
  %zero = arith.constant 0.0 : f32
  %first = arith.constant dense_resource<first> : tensor<4x8xf32>
  %bias = arith.constant dense<[0.1, -0.2, 0.3, 0.4]> : tensor<4xf32>
  %empty = tensor.empty() : tensor<8x4xf32>
  %zeros = linalg.fill ins(%zero : f32) outs(%empty : tensor<8x4xf32>) -> tensor<8x4xf32>
  %0 = linalg.transpose ins(%first : tensor<4x8xf32>) outs(%empty : tensor<8x4xf32>) permutation = [1, 0]
  %1 = linalg.matmul ins(%x, %0 : tensor<8x8xf32>, tensor<8x4xf32>) outs(%zeros : tensor<8x4xf32>) -> tensor<8x4xf32>
  %2 = linalg.broadcast ins(%bias : tensor<4xf32>) outs(%empty : tensor<8x4xf32>) dimensions = [0]
  %3 = linalg.add ins(%1, %2 : tensor<8x4xf32>, tensor<8x4xf32>) outs(%empty : tensor<8x4xf32>) -> tensor<8x4xf32>
  %4 = linalg.max ins(%3, %zeros : tensor<8x4xf32>, tensor<8x4xf32>) outs(%empty : tensor<8x4xf32>) -> tensor<8x4xf32>
  %5 = linalg.elementwise kind=#linalg.elementwise_kind<tanh> ins(%4 : tensor<8x4xf32>) outs(%empty : tensor<8x4xf32>) -> tensor<8x4xf32>
  %6 = linalg.matmul ins(%5, %second : tensor<8x4xf32>, tensor<4x4xf32>) outs(%zeros : tensor<8x4xf32>) -> tensor<8x4xf32>
  return %6 : tensor<8x4xf32>
}

// CHECK-LABEL: @convolutions
// CHECK:         linalg.conv_2d_nhwc_hwcf {{.*}}tensor<1x10x10x3x[[LOW]]>, tensor<3x3x3x4x[[LOW]]>) outs({{.*}}xf32>)
// CHECK:         linalg.pooling_nhwc_max {{.*}} -> tensor<1x4x4x4x[[LOW]]>
// CHECK:         tensor.pad
// CHECK:         arith.constant 5.000000e-01 : [[LOW]]
// CHECK:         linalg.depthwise_conv_2d_nhwc_hwc {{.*}}tensor<1x6x6x4x[[LOW]]>, tensor<3x3x4x[[LOW]]>) outs({{.*}}xf32>)
// CHECK:         linalg.pooling_nhwc_sum {{.*}}on the deny list{{.*}}ins({{.*}} : tensor<1x4x4x4xf32>
func.func @convolutions(%x: tensor<1x10x10x3xf32>, %w: tensor<3x3x3x4xf32>, %d: tensor<3x3x4xf32>) -> tensor<1x3x3x4xf32> {
  %zero = arith.constant 0.0 : f32
  %half = arith.constant 0.5 : f32
  %least = arith.constant 0xFF800000 : f32
  %window = tensor.empty() : tensor<2x2xf32>
  %large = tensor.empty() : tensor<1x8x8x4xf32>
  %small = tensor.empty() : tensor<1x4x4x4xf32>
  %last = tensor.empty() : tensor<1x3x3x4xf32>
  %0 = linalg.fill ins(%zero : f32) outs(%large : tensor<1x8x8x4xf32>) -> tensor<1x8x8x4xf32>
  %1 = linalg.conv_2d_nhwc_hwcf ins(%x, %w : tensor<1x10x10x3xf32>, tensor<3x3x3x4xf32>) outs(%0 : tensor<1x8x8x4xf32>) -> tensor<1x8x8x4xf32>
  %a = linalg.tanh ins(%1 : tensor<1x8x8x4xf32>) outs(%large : tensor<1x8x8x4xf32>) -> tensor<1x8x8x4xf32>
  %b = linalg.add ins(%1, %a : tensor<1x8x8x4xf32>, tensor<1x8x8x4xf32>) outs(%large : tensor<1x8x8x4xf32>) -> tensor<1x8x8x4xf32>
  %2 = linalg.fill ins(%least : f32) outs(%small : tensor<1x4x4x4xf32>) -> tensor<1x4x4x4xf32>
  %3 = linalg.pooling_nhwc_max {strides = dense<2> : vector<2xi64>} ins(%b, %window : tensor<1x8x8x4xf32>, tensor<2x2xf32>) outs(%2 : tensor<1x4x4x4xf32>) -> tensor<1x4x4x4xf32>
  %4 = tensor.pad %3 low[0, 1, 1, 0] high[0, 1, 1, 0] {
  ^bb0(%n: index, %i: index, %j: index, %c: index):
    tensor.yield %half : f32
  } : tensor<1x4x4x4xf32> to tensor<1x6x6x4xf32>
  %5 = linalg.fill ins(%zero : f32) outs(%small : tensor<1x4x4x4xf32>) -> tensor<1x4x4x4xf32>
  %6 = linalg.depthwise_conv_2d_nhwc_hwc ins(%4, %d : tensor<1x6x6x4xf32>, tensor<3x3x4xf32>) outs(%5 : tensor<1x4x4x4xf32>) -> tensor<1x4x4x4xf32>
  %7 = linalg.fill ins(%zero : f32) outs(%last : tensor<1x3x3x4xf32>) -> tensor<1x3x3x4xf32>
  %8 = linalg.pooling_nhwc_sum ins(%6, %window : tensor<1x4x4x4xf32>, tensor<2x2xf32>) outs(%7 : tensor<1x3x3x4xf32>) -> tensor<1x3x3x4xf32>
  return %8 : tensor<1x3x3x4xf32>
}

// CHECK-LABEL: @products
// CHECK:         linalg.batch_matmul {{.*}}tensor<2x4x8x[[LOW]]>, tensor<2x8x4x[[LOW]]>) outs({{.*}}xf32>)
// CHECK:         tensor.collapse_shape {{.*}} into tensor<8x4x[[LOW]]>
// CHECK:         tensor.extract_slice {{.*}} to tensor<4x[[LOW]]>
// CHECK:         linalg.matvec {{.*}}tensor<8x4x[[LOW]]>, tensor<4x[[LOW]]>) outs({{.*}}xf32>)
// CHECK:         linalg.dot {{.*}}tensor<8x[[LOW]]>, tensor<8x[[LOW]]>) outs({{.*}} : tensor<f32>)
func.func @products(%a: tensor<2x4x8xf32>, %b: tensor<2x8x4xf32>, %c: tensor<2x4x4xf32>, %d: tensor<8xf32>, %e: tensor<f32>) -> tensor<f32> {
  %0 = linalg.batch_matmul ins(%a, %b : tensor<2x4x8xf32>, tensor<2x8x4xf32>) outs(%c : tensor<2x4x4xf32>) -> tensor<2x4x4xf32>
  %1 = tensor.collapse_shape %0 [[0, 1], [2]] : tensor<2x4x4xf32> into tensor<8x4xf32>
  %2 = tensor.extract_slice %1[1, 0] [1, 4] [1, 1] : tensor<8x4xf32> to tensor<4xf32>
  %3 = linalg.matvec ins(%1, %2 : tensor<8x4xf32>, tensor<4xf32>) outs(%d : tensor<8xf32>) -> tensor<8xf32>
  %4 = linalg.dot ins(%3, %3 : tensor<8xf32>, tensor<8xf32>) outs(%e : tensor<f32>) -> tensor<f32>
  return %4 : tensor<f32>
}

// Reading a size needs no cast.
// CHECK-LABEL: @dynamic
// CHECK:         linalg.matmul
// CHECK-NEXT:    arith.truncf
// CHECK-NOT:     arith.{{truncf|extf}}
// CHECK:         linalg.matmul {{.*}}tensor<?x8x[[LOW]]>, tensor<8x8x[[LOW]]>)
func.func @dynamic(%static: tensor<5x8xf32>, %w: tensor<8x8xf32>) -> tensor<5x8xf32> {
  %zero = arith.constant 0.0 : f32
  %first = arith.constant 0 : index
  %x = tensor.cast %static : tensor<5x8xf32> to tensor<?x8xf32>
  %rows = tensor.dim %x, %first : tensor<?x8xf32>
  %empty = tensor.empty(%rows) : tensor<?x8xf32>
  %zeros = linalg.fill ins(%zero : f32) outs(%empty : tensor<?x8xf32>) -> tensor<?x8xf32>
  %0 = linalg.matmul ins(%x, %w : tensor<?x8xf32>, tensor<8x8xf32>) outs(%zeros : tensor<?x8xf32>) -> tensor<?x8xf32>
  %1 = linalg.tanh ins(%0 : tensor<?x8xf32>) outs(%empty : tensor<?x8xf32>) -> tensor<?x8xf32>
  %again = tensor.dim %1, %first : tensor<?x8xf32>
  %other = tensor.empty(%again) : tensor<?x8xf32>
  %2 = linalg.abs ins(%1 : tensor<?x8xf32>) outs(%other : tensor<?x8xf32>) -> tensor<?x8xf32>
  %3 = linalg.matmul ins(%2, %w : tensor<?x8xf32>, tensor<8x8xf32>) outs(%zeros : tensor<?x8xf32>) -> tensor<?x8xf32>
  %4 = tensor.cast %3 : tensor<?x8xf32> to tensor<5x8xf32>
  return %4 : tensor<5x8xf32>
}

// The scores are far beyond what f16's exp can take.
// CHECK-LABEL: @softmax
// CHECK:         linalg.exp {{.*}} -> tensor<8x8xf32>
// CHECK:         linalg.reduce {{.*}}ins({{.*}} : tensor<8x8xf32>)
// CHECK:         linalg.div {{.*}} -> tensor<8x8xf32>
// CHECK:         linalg.matmul {{.*}}tensor<8x8x[[LOW]]>, tensor<8x8x[[LOW]]>)
func.func @softmax(%x: tensor<8x8xf32>, %w: tensor<8x8xf32>) -> tensor<8x8xf32> {
  %offset = arith.constant dense<20.0> : tensor<8x8xf32>
  %zeros = arith.constant dense<0.0> : tensor<8x8xf32>
  %start = arith.constant dense<0.0> : tensor<8xf32>
  %empty = tensor.empty() : tensor<8x8xf32>
  %0 = linalg.matmul ins(%x, %w : tensor<8x8xf32>, tensor<8x8xf32>) outs(%offset : tensor<8x8xf32>) -> tensor<8x8xf32>
  %1 = linalg.exp ins(%0 : tensor<8x8xf32>) outs(%empty : tensor<8x8xf32>) -> tensor<8x8xf32>
  %2 = linalg.reduce {arith.addf} ins(%1 : tensor<8x8xf32>) outs(%start : tensor<8xf32>) dimensions = [1]
  %3 = linalg.broadcast ins(%2 : tensor<8xf32>) outs(%empty : tensor<8x8xf32>) dimensions = [1]
  %4 = linalg.div ins(%1, %3 : tensor<8x8xf32>, tensor<8x8xf32>) outs(%empty : tensor<8x8xf32>) -> tensor<8x8xf32>
  %5 = linalg.matmul ins(%4, %w : tensor<8x8xf32>, tensor<8x8xf32>) outs(%zeros : tensor<8x8xf32>) -> tensor<8x8xf32>
  return %5 : tensor<8x8xf32>
}

// A recurrent state goes low, and a running sum does not.
// CHECK-LABEL: @loops
// CHECK:         scf.for {{.*}} -> (tensor<8x8x[[LOW]]>, tensor<8x8xf32>)
// CHECK:         linalg.add {{.*}}it accumulates over the trips of scf.for
// CHECK:         linalg.add {{.*}}it accumulates over the trips of scf.while
func.func @loops(%x: tensor<8x8xf32>, %w: tensor<8x8xf32>) -> tensor<8x8xf32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %zeros = arith.constant dense<0.0> : tensor<8x8xf32>
  %empty = tensor.empty() : tensor<8x8xf32>
  %start = linalg.matmul ins(%x, %w : tensor<8x8xf32>, tensor<8x8xf32>) outs(%zeros : tensor<8x8xf32>) -> tensor<8x8xf32>
  %0:2 = scf.for %i = %c0 to %c3 step %c1 iter_args(%h = %start, %sum = %zeros) -> (tensor<8x8xf32>, tensor<8x8xf32>) {
    %1 = linalg.matmul ins(%h, %w : tensor<8x8xf32>, tensor<8x8xf32>) outs(%zeros : tensor<8x8xf32>) -> tensor<8x8xf32>
    %early = arith.cmpi ult, %i, %c1 : index
    %2 = scf.if %early -> tensor<8x8xf32> {
      scf.yield %h : tensor<8x8xf32>
    } else {
      %3 = linalg.tanh ins(%1 : tensor<8x8xf32>) outs(%empty : tensor<8x8xf32>) -> tensor<8x8xf32>
      scf.yield %3 : tensor<8x8xf32>
    }
    %4 = linalg.add ins(%sum, %1 : tensor<8x8xf32>, tensor<8x8xf32>) outs(%sum : tensor<8x8xf32>) -> tensor<8x8xf32>
    scf.yield %2, %4 : tensor<8x8xf32>, tensor<8x8xf32>
  }
  %5:2 = scf.while (%i = %c0, %sum = %0#1) : (index, tensor<8x8xf32>) -> (index, tensor<8x8xf32>) {
    %more = arith.cmpi ult, %i, %c3 : index
    scf.condition(%more) %i, %sum : index, tensor<8x8xf32>
  } do {
  ^bb0(%i: index, %sum: tensor<8x8xf32>):
    %next = arith.addi %i, %c1 : index
    %6 = linalg.add ins(%sum, %start : tensor<8x8xf32>, tensor<8x8xf32>) outs(%sum : tensor<8x8xf32>) -> tensor<8x8xf32>
    scf.yield %next, %6 : index, tensor<8x8xf32>
  }
  return %5#1 : tensor<8x8xf32>
}

{-#
  dialect_resources: {
    builtin: {
      first: "0x0400000000000000B7C7683FCFBD41BF8C0F8FBE95467D3FF8440BBFD85C09BF72987D3F106893BEB34040BFC8B6693F150511BCFCD367BF0837433F2AB48A3EA4EF7CBF4D2A0D3FF771073F38E57DBF9FBD973EBCBF3E3F28A16ABFA103913C9ADB663F56AC44BFFF5586BEA0937C3FCD0C0FBF5E8405BFE72C7E3F23109CBEF23A3DBF"
    }
  }
#-}
