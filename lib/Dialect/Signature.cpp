// The syntax of #amp.signature.

#include "amp/Dialect/Ops.h"
#include "mlir/IR/DialectImplementation.h"

using namespace mlir;
using namespace amp;

static ParseResult parseVariable(AsmParser &parser, int &variable) {
  SMLoc where = parser.getCurrentLocation();
  StringRef word;
  if (parser.parseKeyword(&word))
    return failure();
  variable = -1;
  if (word == "_" || (word.consume_front("T") &&
                      !word.getAsInteger(10, variable) && variable >= 0))
    return success();
  return parser.emitError(where, "expected '_' or a variable such as 'T0'");
}

static ParseResult parseVariables(AsmParser &parser,
                                  SmallVectorImpl<int> &variables) {
  return parser.parseCommaSeparatedList(AsmParser::Delimiter::Paren, [&] {
    return parseVariable(parser, variables.emplace_back());
  });
}

/// Parses `T0: [f16, f32]`, which must be the next variable in order.
static ParseResult parseConstraint(AsmParser &parser,
                                   SmallVectorImpl<unsigned> &allowed) {
  if (parser.parseKeyword("T" + std::to_string(allowed.size())) ||
      parser.parseColon())
    return failure();
  unsigned &set = allowed.emplace_back();
  return parser.parseCommaSeparatedList(
      AsmParser::Delimiter::Square, [&]() -> ParseResult {
        SMLoc where = parser.getCurrentLocation();
        Type type;
        if (parser.parseType(type))
          return failure();
        if (!toFloatSet(type))
          return parser.emitError(where, "expected f16, bf16, f32 or f64");
        set |= toFloatSet(type);
        return success();
      });
}

Attribute SignatureAttr::parse(AsmParser &parser, Type) {
  SMLoc where = parser.getCurrentLocation();
  std::string opType;
  SmallVector<int> operands, results;
  SmallVector<unsigned> allowed;
  if (parser.parseLess() || parser.parseString(&opType) ||
      parseVariables(parser, operands) || parser.parseArrow() ||
      parseVariables(parser, results))
    return {};
  if (succeeded(parser.parseOptionalKeyword("where")) &&
      parser.parseCommaSeparatedList(
          [&] { return parseConstraint(parser, allowed); }))
    return {};
  if (parser.parseGreater())
    return {};
  for (int variable : llvm::concat<int>(operands, results))
    if (variable >= static_cast<int>(allowed.size())) {
      parser.emitError(where) << "T" << variable << " has no 'where' clause";
      return {};
    }
  return get(parser.getContext(), opType, operands, results, allowed);
}

void SignatureAttr::print(AsmPrinter &printer) const {
  auto printVariables = [&](ArrayRef<int> variables) {
    printer << "(";
    llvm::interleaveComma(variables, printer, [&](int variable) {
      printer << (variable < 0 ? "_" : "T" + std::to_string(variable));
    });
    printer << ")";
  };
  printer << "<";
  printer.printString(getOpType());
  printer << " ";
  printVariables(getOperands());
  printer << " -> ";
  printVariables(getResults());
  for (auto [index, set] : llvm::enumerate(getAllowed())) {
    printer << (index ? ", T" : " where T") << index << ": [";
    llvm::interleaveComma(getMembers(set, getContext()), printer);
    printer << "]";
  }
  printer << ">";
}
