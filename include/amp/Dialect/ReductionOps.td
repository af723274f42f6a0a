// Reductions, and the normalisations built on them.

class Amp_ReduceOp<string mnemonic>
    : Amp_Op<mnemonic, "T_>T", ["Axes"], [Amp_Reduction]> {
  let arguments = (ins AnyTensor:$input, Amp_Optional:$optional,
      Amp_Int<"1">:$keepdims, Amp_Int<"0">:$noop_with_empty_axes);
}

def Amp_ReduceSumOp : Amp_ReduceOp<"reduce_sum">;
def Amp_ReduceMeanOp : Amp_ReduceOp<"reduce_mean">;
def Amp_ReduceMaxOp : Amp_ReduceOp<"reduce_max">;
def Amp_ReduceMinOp : Amp_ReduceOp<"reduce_min">;
def Amp_ReduceProdOp : Amp_ReduceOp<"reduce_prod">;
def Amp_ReduceL1Op : Amp_ReduceOp<"reduce_l1">;
def Amp_ReduceL2Op : Amp_ReduceOp<"reduce_l2">;
def Amp_ReduceSumSquareOp : Amp_ReduceOp<"reduce_sum_square">;
def Amp_ReduceLogSumExpOp : Amp_ReduceOp<"reduce_log_sum_exp">;

class Amp_ArgOp<string mnemonic> : Amp_Op<mnemonic, "T>_"> {
  let arguments = (ins AnyTensor:$input, Amp_Int<"0">:$axis,
      Amp_Int<"1">:$keepdims, Amp_Int<"0">:$select_last_index);
}

def Amp_ArgMaxOp : Amp_ArgOp<"arg_max">;
def Amp_ArgMinOp : Amp_ArgOp<"arg_min">;

class Amp_SoftmaxLikeOp<string mnemonic> : Amp_Op<mnemonic, "T>T"> {
  let description = [{
    With `flatten`, it normalises over `axis` and all later axes together, as
    ONNX did before opset 13.
  }];
  let arguments = (ins AnyTensor:$input, Amp_Int<"-1">:$axis, UnitAttr:$flatten);
}

def Amp_SoftmaxOp : Amp_SoftmaxLikeOp<"softmax">;
def Amp_LogSoftmaxOp : Amp_SoftmaxLikeOp<"log_softmax">;

def Amp_LayerNormOp : Amp_Op<"layer_norm", "T>T", ["Bias"]> {
  let arguments = (ins AnyTensor:$input, AnyTensor:$scale,
      Amp_Optional:$optional, Amp_Int<"-1">:$axis, Amp_Float<"1e-5f">:$epsilon);
}

def Amp_RmsNormOp : Amp_Op<"rms_norm", "T>T"> {
  let arguments = (ins AnyTensor:$input, AnyTensor:$scale, Amp_Int<"-1">:$axis,
      Amp_Float<"1e-5f">:$epsilon);
}

def Amp_InstanceNormOp : Amp_Op<"instance_norm", "T>T"> {
  let arguments = (ins AnyTensor:$input, AnyTensor:$scale, AnyTensor:$bias,
      Amp_Float<"1e-5f">:$epsilon);
}

def Amp_BatchNormOp : Amp_Op<"batch_norm", "TUUVV>T"> {
  let summary = "Batch normalisation for inference, with stored statistics";
  let arguments = (ins AnyTensor:$input, AnyTensor:$scale, AnyTensor:$bias,
      AnyTensor:$mean, AnyTensor:$variance, Amp_Float<"1e-5f">:$epsilon);
}
