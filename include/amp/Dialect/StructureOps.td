// Control flow, and nodes whose meaning the dialect does not know.

def Amp_ForeignOp : Op<Amp_Dialect, "foreign", [Amp_PrecisionOpInterface]> {
  let summary = "A source node that has no typed op";
  let description = [{
    `kind` is the operator's name, as `domain::name` outside the format's own
    domain, `version` the domain's version, and `parameters` the node's
    attributes. Without an `amp.signature` the op keeps its types.
  }];
  let arguments = (ins Variadic<AnyType>:$inputs, StrAttr:$kind,
      Amp_String<"onnx">:$format, OptionalAttr<I64Attr>:$version,
      OptionalAttr<DictionaryAttr>:$parameters);
  let results = (outs Variadic<AnyType>:$outputs);
  let assemblyFormat = [{
    $kind `(` $inputs `)` attr-dict `:` functional-type($inputs, $outputs)
  }];
  let extraClassDeclaration = [{
    llvm::SmallVector<TypeGroup, 2> getTypeGroups() {
      return detail::getSignatureGroups(*this, "_>_");
    }
  }];
}

// Regions see the values around them. A signature on such an op only lists the
// float types that may pass through it.
class Amp_RegionOp<string mnemonic> : Op<Amp_Dialect, mnemonic, [
    RecursiveMemoryEffects, SingleBlock,
    DeclareOpInterfaceMethods<Amp_PrecisionOpInterface>]> {
  let results = (outs Variadic<AnyType>:$outputs);
  let hasRegionVerifier = 1;
}

def Amp_IfOp : Amp_RegionOp<"if"> {
  let arguments = (ins AnyTensor:$condition);
  let regions = (region SizedRegion<1>:$thenRegion, SizedRegion<1>:$elseRegion);
  let assemblyFormat = [{
    $condition attr-dict `:` functional-type(operands, results)
    $thenRegion `else` $elseRegion
  }];
}

def Amp_LoopOp : Amp_RegionOp<"loop"> {
  let description = [{
    The body takes the iteration, the condition and the state. It yields the
    condition, the state, and values that are stacked into further results.
  }];
  let arguments = (ins AnyTypeOf<[AnyTensor, NoneType]>:$limit,
      AnyTypeOf<[AnyTensor, NoneType]>:$condition, Variadic<AnyType>:$state);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat =
      "operands attr-dict `:` functional-type(operands, results) $region";
}

def Amp_ScanOp : Amp_RegionOp<"scan"> {
  let description = [{
    The operands are the state, then the tensors to scan. The body takes the
    state and a slice of each, and yields the state, then values to stack.
  }];
  let arguments = (ins Variadic<AnyType>:$inputs, I64Attr:$num_scan_inputs,
      Amp_Ints:$scan_input_axes, Amp_Ints:$scan_input_directions,
      Amp_Ints:$scan_output_axes, Amp_Ints:$scan_output_directions);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat =
      "operands attr-dict `:` functional-type(operands, results) $region";
}

def Amp_YieldOp : Op<Amp_Dialect, "yield",
    [Pure, Terminator, ParentOneOf<["IfOp", "LoopOp", "ScanOp"]>]> {
  let arguments = (ins Variadic<AnyType>:$values);
  let assemblyFormat = "attr-dict ($values^ `:` type($values))?";
}
