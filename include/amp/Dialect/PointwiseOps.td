// Ops that work element by element.

class Amp_UnaryOp<string mnemonic, dag attributes = (ins),
                  string signature = "T>T">
    : Amp_Op<mnemonic, signature, [], [Amp_Pointwise]> {
  let arguments = !con((ins AnyTensor:$input), attributes);
}

class Amp_BinaryOp<string mnemonic, dag attributes = (ins),
                   string signature = "T>T">
    : Amp_Op<mnemonic, signature, [], [Amp_Pointwise]> {
  let arguments = !con((ins AnyTensor:$lhs, AnyTensor:$rhs), attributes);
}

class Amp_CompareOp<string mnemonic> : Amp_BinaryOp<mnemonic, (ins), "T>_">;

class Amp_VariadicOp<string mnemonic>
    : Amp_Op<mnemonic, "T>T", [], [Amp_Pointwise]> {
  let arguments = (ins AnyTensor:$first, Variadic<AnyTensor>:$rest);
}

def Amp_CastOp : Amp_UnaryOp<"cast", (ins), "U>T"> {
  let summary = "Converts to the result's element type";
  let assemblyFormat = "$input attr-dict `:` type($input) `to` type($result)";
}

def Amp_IdentityOp : Amp_UnaryOp<"identity">;
def Amp_AbsOp : Amp_UnaryOp<"abs">;
def Amp_NegOp : Amp_UnaryOp<"neg">;
def Amp_SignOp : Amp_UnaryOp<"sign">;
def Amp_FloorOp : Amp_UnaryOp<"floor">;
def Amp_CeilOp : Amp_UnaryOp<"ceil">;
def Amp_RoundOp : Amp_UnaryOp<"round">;
def Amp_ReciprocalOp : Amp_UnaryOp<"reciprocal">;
def Amp_SqrtOp : Amp_UnaryOp<"sqrt">;
def Amp_ExpOp : Amp_UnaryOp<"exp">;
def Amp_LogOp : Amp_UnaryOp<"log">;
def Amp_SinOp : Amp_UnaryOp<"sin">;
def Amp_CosOp : Amp_UnaryOp<"cos">;
def Amp_TanhOp : Amp_UnaryOp<"tanh">;
def Amp_ErfOp : Amp_UnaryOp<"erf">;
def Amp_NotOp : Amp_UnaryOp<"not">;
def Amp_IsNanOp : Amp_UnaryOp<"is_nan", (ins), "T>_">;
def Amp_IsInfOp : Amp_UnaryOp<"is_inf",
    (ins Amp_Int<"1">:$detect_negative, Amp_Int<"1">:$detect_positive), "T>_">;

def Amp_ReluOp : Amp_UnaryOp<"relu">;
def Amp_SigmoidOp : Amp_UnaryOp<"sigmoid">;
def Amp_SoftplusOp : Amp_UnaryOp<"softplus">;
def Amp_SoftsignOp : Amp_UnaryOp<"softsign">;
def Amp_HardSwishOp : Amp_UnaryOp<"hard_swish">;
def Amp_LeakyReluOp : Amp_UnaryOp<"leaky_relu", (ins Amp_Float<"0.01f">:$alpha)>;
def Amp_EluOp : Amp_UnaryOp<"elu", (ins Amp_Float<"1.0f">:$alpha)>;
def Amp_HardSigmoidOp : Amp_UnaryOp<"hard_sigmoid",
    (ins Amp_Float<"0.2f">:$alpha, Amp_Float<"0.5f">:$beta)>;
def Amp_GeluOp : Amp_UnaryOp<"gelu", (ins Amp_String<"none">:$approximate)>;

def Amp_AddOp : Amp_BinaryOp<"add">;
def Amp_SubOp : Amp_BinaryOp<"sub">;
def Amp_MulOp : Amp_BinaryOp<"mul">;
def Amp_DivOp : Amp_BinaryOp<"div">;
def Amp_ModOp : Amp_BinaryOp<"mod", (ins Amp_Int<"0">:$fmod)>;
def Amp_PowOp : Amp_BinaryOp<"pow", (ins), "TU>T">;
def Amp_PreluOp : Amp_BinaryOp<"prelu">;
def Amp_AndOp : Amp_BinaryOp<"and">;
def Amp_OrOp : Amp_BinaryOp<"or">;
def Amp_XorOp : Amp_BinaryOp<"xor">;

def Amp_EqualOp : Amp_CompareOp<"equal">;
def Amp_LessOp : Amp_CompareOp<"less">;
def Amp_LessEqualOp : Amp_CompareOp<"less_equal">;
def Amp_GreaterOp : Amp_CompareOp<"greater">;
def Amp_GreaterEqualOp : Amp_CompareOp<"greater_equal">;

def Amp_MaxOp : Amp_VariadicOp<"max">;
def Amp_MinOp : Amp_VariadicOp<"min">;
def Amp_SumOp : Amp_VariadicOp<"sum">;
def Amp_MeanOp : Amp_VariadicOp<"mean">;

def Amp_ClipOp : Amp_Op<"clip", "T>T", ["Min", "Max"], [Amp_Pointwise]> {
  let arguments = (ins AnyTensor:$input, Amp_Optional:$optional);
}

def Amp_WhereOp : Amp_Op<"where", "_T>T", [], [Amp_Pointwise]> {
  let arguments = (ins AnyTensor:$condition, AnyTensor:$lhs, AnyTensor:$rhs);
}
