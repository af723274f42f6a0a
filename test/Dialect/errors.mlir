// RUN: amp-opt %s --split-input-file --verify-diagnostics --amp-check-types

// expected-error @below {{T1 has no 'where' clause}}
#bad = #amp.signature<"Add" (T0, T1) -> (T0) where T0: [f32]>

// -----

// expected-error @below {{expected f16, bf16, f32 or f64}}
#bad = #amp.signature<"Add" (T0) -> (T0) where T0: [i32]>

// -----

func.func @missing_resource() {
  // expected-error @below {{needs 16 bytes, but its resource has 0}}
  %w = amp.constant dense_resource<gone> : tensor<4xf32>
  return
}

// -----

func.func @branch_yields(%c: tensor<i1>) {
  // expected-error @below {{body must yield 1 values, but yields 0}}
  %y = amp.if %c : (tensor<i1>) -> tensor<i1> {
    amp.yield %c : tensor<i1>
  } else {
    amp.yield
  }
  return
}

// -----

func.func @loop_arguments(%c: tensor<i1>, %n: tensor<i64>) {
  // expected-error @below {{body must take 2 values, but takes 0}}
  amp.loop %n, %c : (tensor<i64>, tensor<i1>) -> () {
    amp.yield %c : tensor<i1>
  }
  return
}

// -----

// expected-error @below {{the default of argument 0 needs 16 bytes, but its resource has 0}}
func.func @missing_default(%x: tensor<4xf32> {amp.default = dense_resource<gone> : tensor<4xf32>}) {
  return
}
