#ifndef AMP_DIALECT_INTERFACES_TD
#define AMP_DIALECT_INTERFACES_TD

include "mlir/IR/OpBase.td"

def Amp_PrecisionOpInterface : OpInterface<"PrecisionOpInterface"> {
  let cppNamespace = "::amp";
  let description = [{
    All that the precision passes know of an op. One without this interface
    keeps its types.
  }];
  let methods = [
    InterfaceMethod<[{
        The sets of operands, results and region values that must share an
        element type. Values in no group keep theirs.
      }], "::llvm::SmallVector<::amp::TypeGroup, 2>", "getTypeGroups">,
    InterfaceMethod<[{
        A constant that the op holds in its own precision, or null. The op can
        only go low if it fits.
      }], "::mlir::ElementsAttr", "getPayload", (ins), "", "return {};">,
    InterfaceMethod<"Replaces the payload by its conversion to another type.",
      "void", "setPayload", (ins "::mlir::ElementsAttr":$payload), "", "return;">
  ];
}

#endif // AMP_DIALECT_INTERFACES_TD
