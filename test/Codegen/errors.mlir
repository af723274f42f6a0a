// RUN: amp-opt %s --amp-print-plan --split-input-file --verify-diagnostics -o /dev/null
// RUN: not amp-opt %s --amp-print-plan=target=sm_70 2>&1 --split-input-file | FileCheck %s --check-prefix=OLD
// RUN: not amp-opt %s --amp-print-plan=target=tpu 2>&1 --split-input-file | FileCheck %s --check-prefix=NAME
// RUN: not amp-opt %s --amp-print-ptx 2>&1 --split-input-file | FileCheck %s --check-prefix=PTX

// OLD: cannot compile for sm_70: the oldest supported GPU is sm_75
// NAME: target 'tpu' is neither cpu nor like sm_80
// PTX: PTX needs a target such as sm_80

// Every cause is reported, and no op that merely depends on one.
func.func @causes(%x: tensor<4xf32>) -> (tensor<1x?xi64>, tensor<4xf32>) {
  // expected-error @below {{cannot run NonZero: there is no kernel for this operator}}
  %0 = amp.foreign "NonZero"(%x) : (tensor<4xf32>) -> tensor<1x?xi64>
  %1 = amp.neg %0 : (tensor<1x?xi64>) -> tensor<1x?xi64>
  // expected-error @below {{cannot run Tan: there is no kernel}}
  %2 = amp.foreign "Tan"(%x) : (tensor<4xf32>) -> tensor<4xf32>
  return %1, %2 : tensor<1x?xi64>, tensor<4xf32>
}

// -----

func.func @branch(%x: tensor<4xf32>, %c: tensor<i1>) -> tensor<4xf32> {
  // expected-error @below {{cannot run amp.if: control flow is not supported}}
  %0 = amp.if %c : (tensor<i1>) -> tensor<4xf32> {
    amp.yield %x : tensor<4xf32>
  } else {
    amp.yield %x : tensor<4xf32>
  }
  return %0 : tensor<4xf32>
}

// -----

// expected-error @below {{its shape is not known before the model runs}}
func.func @dynamic_input(%x: tensor<?xf32>) -> tensor<?xf32> {
  %0 = amp.neg %x : (tensor<?xf32>) -> tensor<?xf32>
  return %0 : tensor<?xf32>
}

// -----

func.func @from_data(%x: tensor<4xf32>, %n: tensor<1xi64>, %pads: tensor<2xi64>, %s: tensor<1xf32>) {
  %none = amp.none
  // expected-error @below {{cannot run amp.slice: its bounds are not known before the model runs}}
  %0 = amp.slice %x, %n, %n : (tensor<4xf32>, tensor<1xi64>, tensor<1xi64>) -> tensor<?xf32>
  // expected-error @below {{its axes are not known}}
  %1 = amp.reduce_sum %x, %n : (tensor<4xf32>, tensor<1xi64>) -> tensor<1xf32>
  // expected-error @below {{its pads are not known}}
  %2 = amp.pad %x, %pads : (tensor<4xf32>, tensor<2xi64>) -> tensor<?xf32>
  // expected-error @below {{its scales are not known}}
  %3 = amp.resize %x, %none, %s : (tensor<4xf32>, none, tensor<1xf32>) -> tensor<?xf32>
  // expected-error @below {{its shape is not known}}
  %4 = amp.expand %x, %n : (tensor<4xf32>, tensor<1xi64>) -> tensor<?xf32>
  return
}

// -----

func.func @unsupported(%x: tensor<4xf32>, %roi: tensor<2xf32>) {
  %scales = amp.constant dense<2.0> : tensor<1xf32>
  // expected-error @below {{coordinate transformation 'tf_crop_and_resize' is not supported}}
  %0 = amp.resize %x, %roi, %scales {coordinate_transformation_mode = "tf_crop_and_resize"}
      : (tensor<4xf32>, tensor<2xf32>, tensor<1xf32>) -> tensor<8xf32>
  // expected-error @below {{plans cannot hold a value of type tensor<4xf8E5M2>}}
  %1 = amp.cast %x : tensor<4xf32> to tensor<4xf8E5M2>
  %shape = amp.constant dense<[4000000000000, 4]> : tensor<2xi64>
  // expected-error @below {{tensor<4000000000000x4xf32> is too large}}
  %2 = amp.expand %x, %shape : (tensor<4xf32>, tensor<2xi64>) -> tensor<4000000000000x4xf32>
  return
}
