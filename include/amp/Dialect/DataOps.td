// Ops that make, measure or rearrange tensors.

// Members for an op whose `value` attribute is in its result's type.
defvar Amp_ValuePayload = [{
  mlir::ElementsAttr getPayload() { return getValue(); }
  void setPayload(mlir::ElementsAttr payload) { setValueAttr(payload); }
}];

def Amp_ConstantOp : Amp_Op<"constant", ">T", [],
    [AllTypesMatch<["value", "result"]>]> {
  let summary = "A weight. amp/Dialect/Constants.h reads and converts it.";
  let arguments = (ins ElementsAttr:$value);
  let assemblyFormat = "attr-dict $value";
  let members = Amp_ValuePayload;
  let hasVerifier = 1;
}

def Amp_NoneOp : Op<Amp_Dialect, "none", [Pure]> {
  let summary = "Stands for an operand that is left out";
  let results = (outs NoneType:$result);
  let assemblyFormat = "attr-dict";
}

def Amp_ConstantOfShapeOp : Amp_Op<"constant_of_shape", "_>T"> {
  let arguments = (ins AnyTensor:$shape, ElementsAttr:$value);
  let members = Amp_ValuePayload;
  let hasVerifier = 1;
}

def Amp_RangeOp : Amp_Op<"range", "T>T"> {
  let arguments = (ins AnyTensor:$start, AnyTensor:$limit, AnyTensor:$delta);
}

def Amp_ShapeOp : Amp_Op<"shape", "T>_"> {
  let arguments = (ins AnyTensor:$input, Amp_Int<"0">:$start,
      OptionalAttr<I64Attr>:$end);
}

def Amp_SizeOp : Amp_Op<"size", "T>_"> {
  let arguments = (ins AnyTensor:$input);
}

def Amp_ReshapeOp : Amp_Op<"reshape", "T_>T"> {
  let arguments = (ins AnyTensor:$input, AnyTensor:$shape,
      Amp_Int<"0">:$allowzero);
}

def Amp_FlattenOp : Amp_Op<"flatten", "T>T"> {
  let arguments = (ins AnyTensor:$input, Amp_Int<"1">:$axis);
}

def Amp_SqueezeOp : Amp_Op<"squeeze", "T_>T", ["Axes"]> {
  let arguments = (ins AnyTensor:$input, Amp_Optional:$optional);
}

def Amp_UnsqueezeOp : Amp_Op<"unsqueeze", "T_>T"> {
  let arguments = (ins AnyTensor:$input, AnyTensor:$axes);
}

def Amp_TransposeOp : Amp_Op<"transpose", "T>T"> {
  let arguments = (ins AnyTensor:$input, Amp_Ints:$perm);
}

def Amp_ExpandOp : Amp_Op<"expand", "T_>T"> {
  let arguments = (ins AnyTensor:$input, AnyTensor:$shape);
}

def Amp_TileOp : Amp_Op<"tile", "T_>T"> {
  let arguments = (ins AnyTensor:$input, AnyTensor:$repeats);
}

def Amp_ConcatOp : Amp_Op<"concat", "T>T"> {
  let arguments = (ins AnyTensor:$first, Variadic<AnyTensor>:$rest,
      I64Attr:$axis);
}

def Amp_SplitOp : Amp_Op<"split", "T_>T", ["Sizes"]> {
  let arguments = (ins AnyTensor:$input, Amp_Optional:$optional,
      Amp_Int<"0">:$axis);
  let results = (outs Variadic<AnyTensor>:$parts);
}

def Amp_SliceOp : Amp_Op<"slice", "T_>T", ["Axes", "Steps"]> {
  let arguments = (ins AnyTensor:$input, AnyTensor:$starts, AnyTensor:$ends,
      Amp_Optional:$optional);
}

def Amp_GatherOp : Amp_Op<"gather", "T_>T"> {
  let arguments = (ins AnyTensor:$input, AnyTensor:$indices,
      Amp_Int<"0">:$axis);
}

def Amp_GatherElementsOp : Amp_Op<"gather_elements", "T_>T"> {
  let arguments = (ins AnyTensor:$input, AnyTensor:$indices,
      Amp_Int<"0">:$axis);
}

def Amp_PadOp : Amp_Op<"pad", "T_T_>T", ["Fill", "Axes"]> {
  let arguments = (ins AnyTensor:$input, AnyTensor:$pads,
      Amp_Optional:$optional, Amp_String<"constant">:$mode);
}

def Amp_ResizeOp : Amp_Op<"resize", "TUf_>T", ["Roi", "Scales", "Sizes"]> {
  let description = "An empty `scales` counts as left out.";
  let arguments = (ins AnyTensor:$input, Amp_Optional:$optional,
      Amp_String<"nearest">:$mode,
      Amp_String<"half_pixel">:$coordinate_transformation_mode,
      Amp_String<"round_prefer_floor">:$nearest_mode,
      Amp_Float<"-0.75f">:$cubic_coeff_a, Amp_Int<"0">:$exclude_outside,
      Amp_Float<"0.0f">:$extrapolation_value);
}
