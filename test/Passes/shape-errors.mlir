// RUN: not amp-opt %s --check-only 2>&1 | FileCheck %s

// Independent errors come in one run.
func.func @main(%x: tensor<1x6x4x4xf32>, %w: tensor<8x4x3x3xf32>, %m: tensor<3x5xf32>) {
  %k = amp.constant dense<[-1, 4]> : tensor<2xi64>
  %nine = amp.constant dense<9> : tensor<1xi64>
  %zero = amp.constant dense<0> : tensor<1xi64>
  // CHECK: error: amp.conv is given 6 channels, but its filter expects 4
  %0 = amp.conv %x, %w : (tensor<1x6x4x4xf32>, tensor<8x4x3x3xf32>) -> tensor<*xf32>
  // CHECK: error: amp.matmul multiplies 3x5 by 3x5, but the inner sizes 5 and 3 differ
  %1 = amp.matmul %m, %m : (tensor<3x5xf32>, tensor<3x5xf32>) -> tensor<*xf32>
  // CHECK: error: amp.add cannot broadcast 1x6x4x4 with 3x5: 4 differs from 5
  %2 = amp.add %x, %m : (tensor<1x6x4x4xf32>, tensor<3x5xf32>) -> tensor<*xf32>
  // CHECK: error: amp.reshape cannot reshape 3x5 to -1x4: its 15 elements are not a multiple of 4
  %3 = amp.reshape %m, %k : (tensor<3x5xf32>, tensor<2xi64>) -> tensor<*xf32>
  // CHECK: error: amp.concat joins 1x6x4x4 and 3x5, whose ranks differ
  %4 = amp.concat %x, %m {axis = 0} : (tensor<1x6x4x4xf32>, tensor<3x5xf32>) -> tensor<*xf32>
  // CHECK: error: amp.gather takes index 9 on axis 0 of 3x5
  %5 = amp.gather %m, %nine : (tensor<3x5xf32>, tensor<1xi64>) -> tensor<*xf32>
  // CHECK: error: amp.split splits axis 0 of 3x5 into parts that add up to 9
  %6 = amp.split %m, %nine : (tensor<3x5xf32>, tensor<1xi64>) -> tensor<*xf32>
  // CHECK: error: amp.squeeze removes axis 0 of 3x5, which is not 1
  %7 = amp.squeeze %m, %zero : (tensor<3x5xf32>, tensor<1xi64>) -> tensor<*xf32>
  // CHECK: error: amp.softmax has axis 2, but the rank is 2
  %8 = amp.softmax %m {axis = 2} : (tensor<3x5xf32>) -> tensor<*xf32>
  // CHECK: error: amp.max_pool has a window of 7, which is larger than its input 1x6x4x4
  %9 = amp.max_pool %x {kernel_shape = array<i64: 7, 7>} : (tensor<1x6x4x4xf32>) -> tensor<*xf32>
  return
}

func.func @any_batch(%x: tensor<?x10xf32> {amp.dims = ["n", ""]}) {
  %k = amp.constant dense<[0, 3, -1]> : tensor<3xi64>
  // CHECK: error: amp.reshape cannot reshape [n]x10 to 0x3x-1: its 10*n elements are not a multiple of 3*n
  %0 = amp.reshape %x, %k : (tensor<?x10xf32>, tensor<3xi64>) -> tensor<*xf32>
  return
}

func.func @origin(%x: tensor<3x5xf32>) {
  %wide = amp.concat %x, %x {axis = 1} : (tensor<3x5xf32>, tensor<3x5xf32>) -> tensor<*xf32> loc("join")
  %active = amp.relu %wide : (tensor<*xf32>) -> tensor<*xf32> loc("act")
  // CHECK: note: input 0 is 3x10, from amp.relu 'act'; 10 was set by amp.concat 'join' (5 + 5)
  %0 = amp.add %active, %x : (tensor<*xf32>, tensor<3x5xf32>) -> tensor<*xf32>
  return
}
