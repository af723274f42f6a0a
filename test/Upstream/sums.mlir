// RUN: amp-opt %s | FileCheck %s

// The guard, and not the cost of casts, is what keeps these sums wide.

// CHECK-LABEL: @in_affine
// CHECK:         linalg.matmul {{.*}}xf16>) outs
// CHECK:         linalg.add {{.*}}accumulates over the trips of affine.for{{.*}} -> tensor<8x8xf32>
func.func @in_affine(%x: tensor<8x8xf32>, %trips: index) -> tensor<8x8xf32> {
  %0 = affine.for %i = 0 to %trips iter_args(%sum = %x) -> tensor<8x8xf32> {
    %1 = linalg.matmul ins(%x, %x : tensor<8x8xf32>, tensor<8x8xf32>) outs(%x : tensor<8x8xf32>) -> tensor<8x8xf32>
    %2 = linalg.add ins(%1, %sum : tensor<8x8xf32>, tensor<8x8xf32>) outs(%x : tensor<8x8xf32>) -> tensor<8x8xf32>
    affine.yield %2 : tensor<8x8xf32>
  }
  return %0 : tensor<8x8xf32>
}

// CHECK-LABEL: @through_a_destination
// CHECK:         linalg.matmul {{.*}}xf16>) outs
// CHECK:         linalg.add {{.*}}accumulates over the trips of scf.for{{.*}} -> tensor<8x8xf32>
func.func @through_a_destination(%x: tensor<8x8xf32>, %step: index, %end: index) -> tensor<8x8xf32> {
  %0 = scf.for %i = %step to %end step %step iter_args(%sum = %x) -> tensor<8x8xf32> {
    %1 = linalg.matmul ins(%x, %x : tensor<8x8xf32>, tensor<8x8xf32>) outs(%sum : tensor<8x8xf32>) -> tensor<8x8xf32>
    %2 = linalg.add ins(%1, %x : tensor<8x8xf32>, tensor<8x8xf32>) outs(%x : tensor<8x8xf32>) -> tensor<8x8xf32>
    scf.yield %2 : tensor<8x8xf32>
  }
  return %0 : tensor<8x8xf32>
}

// CHECK-LABEL: @in_tiles
// CHECK:         linalg.matmul {{.*}}xf16>) outs
// CHECK:         tensor.insert_slice {{.*}}accumulates over the trips of scf.for{{.*}} into tensor<8x8xf32>
func.func @in_tiles(%x: tensor<2x2xf32>, %start: tensor<8x8xf32>, %step: index, %end: index) -> tensor<8x8xf32> {
  %0 = scf.for %i = %step to %end step %step iter_args(%sum = %start) -> tensor<8x8xf32> {
    %1 = tensor.extract_slice %sum[%i, 0] [2, 2] [1, 1] : tensor<8x8xf32> to tensor<2x2xf32>
    %2 = linalg.matmul ins(%x, %x : tensor<2x2xf32>, tensor<2x2xf32>) outs(%1 : tensor<2x2xf32>) -> tensor<2x2xf32>
    %3 = tensor.insert_slice %2 into %sum[%i, 0] [2, 2] [1, 1] : tensor<2x2xf32> into tensor<8x8xf32>
    scf.yield %3 : tensor<8x8xf32>
  }
  return %0 : tensor<8x8xf32>
}
