// RUN: amp-opt %s --amp-print-plan -o /dev/null | FileCheck %s
// RUN: amp-opt %s --amp-print-plan=target=sm_80 -o /dev/null | FileCheck %s

// CHECK-LABEL: plan @chain
// CHECK:      input 'input1'
// CHECK-NEXT: kernel 'amp.transpose, amp.cast, amp.add, amp.sigmoid, amp.mul' @loop_0
// CHECK-NEXT: output
func.func @chain(%x: tensor<4x8xf16>, %y: tensor<4xf32>) -> tensor<8x4xf32> {
  %0 = amp.cast %x : tensor<4x8xf16> to tensor<4x8xf32>
  %1 = amp.transpose %0 : (tensor<4x8xf32>) -> tensor<8x4xf32>
  %2 = amp.add %1, %y : (tensor<8x4xf32>, tensor<4xf32>) -> tensor<8x4xf32>
  %3 = amp.sigmoid %2 : (tensor<8x4xf32>) -> tensor<8x4xf32>
  %4 = amp.mul %2, %3 : (tensor<8x4xf32>, tensor<8x4xf32>) -> tensor<8x4xf32>
  return %4 : tensor<8x4xf32>
}

// CHECK-LABEL: plan @around_softmax
// CHECK:      input 'input1'
// CHECK-NEXT: kernel 'amp.add, amp.softmax, amp.cast' @rows_0
// CHECK-NEXT: output
func.func @around_softmax(%x: tensor<4x64xf32>, %mask: tensor<64xf32>) -> tensor<4x64xf16> {
  %0 = amp.add %x, %mask : (tensor<4x64xf32>, tensor<64xf32>) -> tensor<4x64xf32>
  %1 = amp.softmax %0 : (tensor<4x64xf32>) -> tensor<4x64xf32>
  %2 = amp.cast %1 : tensor<4x64xf32> to tensor<4x64xf16>
  return %2 : tensor<4x64xf16>
}

// Reductions over the same rows share a kernel.
// CHECK-LABEL: plan @written_out_norm
// CHECK:      input 'input0'
// CHECK-NEXT: kernel '{{.*}}amp.div' @rows_0
// CHECK-NEXT: output
func.func @written_out_norm(%x: tensor<4x64xf32>) -> tensor<4x64xf32> {
  %axes = amp.constant dense<-1> : tensor<1xi64>
  %0 = amp.reduce_mean %x, %axes : (tensor<4x64xf32>, tensor<1xi64>) -> tensor<4x1xf32>
  %1 = amp.sub %x, %0 : (tensor<4x64xf32>, tensor<4x1xf32>) -> tensor<4x64xf32>
  %2 = amp.mul %1, %1 : (tensor<4x64xf32>, tensor<4x64xf32>) -> tensor<4x64xf32>
  %3 = amp.reduce_mean %2, %axes : (tensor<4x64xf32>, tensor<1xi64>) -> tensor<4x1xf32>
  %4 = amp.sqrt %3 : (tensor<4x1xf32>) -> tensor<4x1xf32>
  %5 = amp.div %1, %4 : (tensor<4x64xf32>, tensor<4x1xf32>) -> tensor<4x64xf32>
  return %5 : tensor<4x64xf32>
}

// CHECK-LABEL: plan @other_rows
// CHECK:      kernel 'amp.softmax' @rows_0
// CHECK-NEXT: kernel 'amp.log_softmax' @rows_1
func.func @other_rows(%x: tensor<8x8xf32>) -> tensor<8x8xf32> {
  %0 = amp.softmax %x {axis = 0} : (tensor<8x8xf32>) -> tensor<8x8xf32>
  %1 = amp.log_softmax %0 : (tensor<8x8xf32>) -> tensor<8x8xf32>
  return %1 : tensor<8x8xf32>
}

// Fused, each exp would be computed 64 times.
// CHECK-LABEL: plan @costly_broadcast
// CHECK:      kernel 'amp.exp'
// CHECK-NEXT: kernel 'amp.mul'
func.func @costly_broadcast(%x: tensor<64x8xf32>, %y: tensor<8xf32>) -> tensor<64x8xf32> {
  %0 = amp.exp %y : (tensor<8xf32>) -> tensor<8xf32>
  %1 = amp.mul %x, %0 : (tensor<64x8xf32>, tensor<8xf32>) -> tensor<64x8xf32>
  return %1 : tensor<64x8xf32>
}

// A value that two kernels need is stored. The first and the last are the same code.
// CHECK-LABEL: plan @shared
// CHECK:      kernel 'amp.tanh' @loop_0 %0 -> %1
// CHECK-NEXT: kernel 'amp.neg' @loop_1 %1 -> %2
// CHECK-NEXT: kernel 'amp.tanh' @loop_0 %1 -> %3
func.func @shared(%x: tensor<8xf32>) -> (tensor<8xf32>, tensor<8xf32>) {
  %0 = amp.tanh %x : (tensor<8xf32>) -> tensor<8xf32>
  %1 = amp.neg %0 : (tensor<8xf32>) -> tensor<8xf32>
  %2 = amp.tanh %0 : (tensor<8xf32>) -> tensor<8xf32>
  return %1, %2 : tensor<8xf32>, tensor<8xf32>
}

// CHECK-LABEL: plan @no_work
// CHECK:      input 'input0' %0
// CHECK-NEXT: output 'output0' %0 f32 2x3
// CHECK-NEXT: output 'output1' %0 f32 6x1
// CHECK-NEXT: output 'output2' #1 i64 2
// CHECK-NEXT: output 'again' #1 i64 2
func.func @no_work(%x: tensor<2x3xf32>)
    -> (tensor<2x3xf32>, tensor<6x1xf32>, tensor<2xi64>, tensor<2xi64> {amp.name = "again"}) {
  %shape = amp.constant dense<[6, 1]> : tensor<2xi64>
  %0 = amp.reshape %x, %shape : (tensor<2x3xf32>, tensor<2xi64>) -> tensor<6x1xf32>
  return %x, %0, %shape, %shape : tensor<2x3xf32>, tensor<6x1xf32>, tensor<2xi64>, tensor<2xi64>
}

// Equal ops become one, whichever nodes of the source they are parts of.
// CHECK-LABEL: plan @equal_parts
// CHECK:      input 'input0'
// CHECK-NEXT: kernel 'amp.softmax'
// CHECK-NEXT: output
func.func @equal_parts(%x: tensor<4x64xf32>) -> (tensor<4x64xf32>, tensor<4x64xf32>) {
  %0 = amp.softmax %x {amp.part = 1 : i64} : (tensor<4x64xf32>) -> tensor<4x64xf32>
  %1 = amp.softmax %x {amp.whole = 2 : i64} : (tensor<4x64xf32>) -> tensor<4x64xf32>
  return %0, %1 : tensor<4x64xf32>, tensor<4x64xf32>
}
