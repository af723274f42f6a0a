// RUN: amp-opt %s --amp-check-types --split-input-file --verify-diagnostics

// expected-note @below {{input 'input0' gives 'f32'}}
// expected-note @below {{input 'input1' gives 'f16'}}
func.func @operands(%x: tensor<4xf32>, %h: tensor<4xf16>) {
  // expected-error @below {{amp.mul needs one type, but has 'f32' and 'f16'}}
  %y = amp.mul %x, %h : (tensor<4xf32>, tensor<4xf16>) -> tensor<4xf32>
  return
}

// -----

// expected-note @below {{input 'input0' gives 'f16'}}
func.func @no_low_form(%h: tensor<4xf16>) {
  // expected-error @below {{Celu cannot take 'f16'}}
  %y = amp.foreign "Celu"(%h) {amp.signature = #amp.signature<"Celu" (T0) -> (T0) where T0: [f32]>} : (tensor<4xf16>) -> tensor<4xf16>
  return
}
