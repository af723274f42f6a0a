// Matrix products, and ops that slide a window over [N, C, spatial...].

def Amp_MatmulOp : Amp_Op<"matmul", "T>T"> {
  let summary = "NumPy's matmul";
  let arguments = (ins AnyTensor:$lhs, AnyTensor:$rhs);
}

def Amp_GemmOp : Amp_Op<"gemm", "T>T", ["Addend"]> {
  let summary = "alpha * lhs * rhs + beta * addend";
  let arguments = (ins AnyTensor:$lhs, AnyTensor:$rhs, Amp_Optional:$optional,
      Amp_Float<"1.0f">:$alpha, Amp_Float<"1.0f">:$beta, Amp_Int<"0">:$transA,
      Amp_Int<"0">:$transB);
}

// amp/Dialect/Geometry.h resolves these.
defvar Amp_Window = (ins Amp_Ints:$kernel_shape, Amp_Ints:$strides,
    Amp_Ints:$dilations, Amp_Ints:$pads, Amp_String<"NOTSET">:$auto_pad);

def Amp_ConvOp : Amp_Op<"conv", "T>T", ["Bias"]> {
  let arguments = !con((ins AnyTensor:$input, AnyTensor:$filter,
      Amp_Optional:$optional, Amp_Int<"1">:$group), Amp_Window);
}

def Amp_MaxPoolOp : Amp_Op<"max_pool", "T>T"> {
  let arguments = !con((ins AnyTensor:$input, Amp_Int<"0">:$ceil_mode),
      Amp_Window);
}

def Amp_AveragePoolOp : Amp_Op<"average_pool", "T>T"> {
  let arguments = !con((ins AnyTensor:$input, Amp_Int<"0">:$ceil_mode,
      Amp_Int<"0">:$count_include_pad), Amp_Window);
}

def Amp_GlobalMaxPoolOp : Amp_Op<"global_max_pool", "T>T"> {
  let arguments = (ins AnyTensor:$input);
}

def Amp_GlobalAveragePoolOp : Amp_Op<"global_average_pool", "T>T"> {
  let arguments = (ins AnyTensor:$input);
}
