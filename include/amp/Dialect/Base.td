// The dialect, its types and attributes, and what its ops share.
#ifndef AMP_DIALECT_BASE_TD
#define AMP_DIALECT_BASE_TD

include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/OpBase.td"
include "mlir/Interfaces/SideEffectInterfaces.td"
include "amp/Dialect/Interfaces.td"

def Amp_Dialect : Dialect {
  let name = "amp";
  let cppNamespace = "::amp";
  let summary = "A model's graph, one op for each node of its source";
  let description = [{
    Typed ops mean what the ONNX operator of the same name means in the newest
    opset, and keep its operand order and attribute names. Signless integers
    are signed, and `i1` is a boolean.

    Verifiers accept operands whose float types or shapes disagree: mending and
    explaining those is the product. The strict checks are passes.
  }];
  let useDefaultAttributePrinterParser = 1;
  let useDefaultTypePrinterParser = 1;
  let hasRegionArgAttrVerify = 1;
  // Properties double the code generated for each op.
  let usePropertiesForAttributes = 0;
  let extraClassDeclaration = [{
    /// How a format infers the shapes of the `amp.foreign` ops it imports.
    void setForeignShapeRule(llvm::StringRef format, ForeignShapeRule rule) {
      foreignShapeRules[format] = std::move(rule);
    }
    ForeignShapeRule getForeignShapeRule(llvm::StringRef format) const {
      return foreignShapeRules.lookup(format);
    }

  private:
    void registerOps();
    llvm::StringMap<ForeignShapeRule> foreignShapeRules;

  public:
  }];
}

class Amp_Type<string name, string typeMnemonic> : TypeDef<Amp_Dialect, name> {
  let mnemonic = typeMnemonic;
}

def Amp_SequenceType : Amp_Type<"Sequence", "sequence"> {
  let summary = "A list of tensors of one element type. It cannot be cast.";
  let parameters = (ins "::mlir::Type":$elementType);
  let assemblyFormat = "`<` $elementType `>`";
}

def Amp_OpaqueType : Amp_Type<"Opaque", "opaque"> {
  let summary = "A value or element that passes leave alone, such as a string";
  let parameters = (ins StringRefParameter<>:$description);
  let assemblyFormat = "`<` $description `>`";
}

def Amp_SignatureAttr : AttrDef<Amp_Dialect, "Signature"> {
  let mnemonic = "signature";
  let summary = "An op's type constraints, as its source format states them";
  let description = [{
    `#amp.signature<"Where" (_, T0, T0) -> (T0) where T0: [f16, f32]>`

    Operands and results with the same variable must share an element type, and
    each variable lists the float types that it may take. `_` keeps its type.
    The op's precision is that of `T0`.
  }];
  let parameters = (ins
    StringRefParameter<"the operator's name in its format">:$opType,
    ArrayRefParameter<"int", "each operand's variable, or -1">:$operands,
    ArrayRefParameter<"int", "each result's variable, or -1">:$results,
    ArrayRefParameter<"unsigned", "each variable's FloatSet">:$allowed);
  let hasCustomAssemblyFormat = 1;
}

// An operand that the source may leave out. `amp.none` holds its place where a
// later one is given.
def Amp_Optional : Variadic<AnyTypeOf<[AnyTensor, NoneType]>>;

class Amp_Int<string value> : DefaultValuedAttr<I64Attr, value>;
class Amp_Float<string value> : DefaultValuedAttr<F32Attr, value>;
class Amp_String<string value> : DefaultValuedStrAttr<StrAttr, value>;
def Amp_Ints : OptionalAttr<DenseI64ArrayAttr>;

// `signature` is the op's type constraint where no importer has stamped one: a
// letter for each operand, '>', and one for each result. Equal letters share a
// type, 'T' is the op's precision, 'f' must be f32, and '_' keeps its type. The
// last letter of each side repeats. `optional` names the trailing operands.
class Amp_Op<string mnemonic, string signature, list<string> optional = [],
             list<Trait> traits = []>
    : Op<Amp_Dialect, mnemonic, traits # [Pure, Amp_PrecisionOpInterface]> {
  let results = (outs AnyTensor:$result);
  let assemblyFormat =
      "operands attr-dict `:` functional-type(operands, results)";
  code members = "";
  let extraClassDeclaration = members # [{
    llvm::SmallVector<TypeGroup, 2> getTypeGroups() {
      return detail::getSignatureGroups(*this, "}] # signature # [{");
    }
  }] # !interleave(!foreach(i, !range(optional),
    "mlir::Value get" # optional[i] #
    "() { return detail::getPresent(getOptional(), " # i # "); }"), "\n");
}

// Each result element depends on one element of each operand, after NumPy's
// broadcasting.
def Amp_Pointwise : NativeOpTrait<"Pointwise"> { let cppNamespace = "::amp"; }

// Marks the reduce_* ops, whose operands and attributes are alike.
def Amp_Reduction : NativeOpTrait<"Reduction"> { let cppNamespace = "::amp"; }

#endif // AMP_DIALECT_BASE_TD
