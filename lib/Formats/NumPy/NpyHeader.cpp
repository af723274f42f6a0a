#include "NpyHeader.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <set>

namespace amp::numpy {
namespace {

using rt::DType;
using rt::Status;

struct TypeCode {
  std::string_view code;
  DType type;
};

constexpr std::array<TypeCode, 12> kTypeCodes = {{{"b1", DType::Bool},
                                                  {"i1", DType::I8},
                                                  {"u1", DType::U8},
                                                  {"i2", DType::I16},
                                                  {"u2", DType::U16},
                                                  {"i4", DType::I32},
                                                  {"u4", DType::U32},
                                                  {"i8", DType::I64},
                                                  {"u8", DType::U64},
                                                  {"f2", DType::F16},
                                                  {"f4", DType::F32},
                                                  {"f8", DType::F64}}};

Status malformed() { return Status::error("its header is malformed"); }

class Parser {
public:
  explicit Parser(std::string_view text) : rest(text) {}

  rt::Expected<Header> parse() {
    if (!take("{"))
      return malformed();
    std::set<std::string_view> keys;
    while (!take("}")) {
      std::optional<std::string_view> key = takeString();
      if (!key || !take(":"))
        return malformed();
      AMP_TRY(parseValue(*key));
      keys.insert(*key);
      if (!take(",") && !rest.starts_with('}'))
        return malformed();
    }
    if (keys.size() != 3)
      return malformed();
    return header;
  }

private:
  void skipSpaces() {
    rest.remove_prefix(
        std::min(rest.find_first_not_of(" \t\r\n"), rest.size()));
  }

  bool take(std::string_view token) {
    skipSpaces();
    bool found = rest.starts_with(token);
    if (found)
      rest.remove_prefix(token.size());
    return found;
  }

  std::optional<std::string_view> takeString() {
    for (std::string_view quote : {"'", "\""}) {
      if (!take(quote))
        continue;
      size_t end = rest.find(quote);
      if (end == std::string_view::npos)
        break;
      std::string_view text = rest.substr(0, end);
      rest.remove_prefix(end + 1);
      return text;
    }
    return std::nullopt;
  }

  Status parseValue(std::string_view key) {
    if (key == "descr")
      return parseType();
    if (key == "shape")
      return parseShape();
    if (key != "fortran_order")
      return malformed();
    header.fortranOrder = take("True");
    return header.fortranOrder || take("False") ? Status() : malformed();
  }

  Status parseType() {
    if (take("["))
      return Status::error(
          "it is a structured array; save each field as an array of its own");
    std::string_view description = takeString().value_or("");
    if (description.empty())
      return malformed();
    header.bigEndian = description.starts_with('>');
    std::string_view code =
        description.substr(description.find_first_of("<>|=") == 0 ? 1 : 0);
    if (code.starts_with('O'))
      return Status::error(
          "it holds pickled Python objects; save an array of numbers instead");
    const auto *found = std::ranges::find(kTypeCodes, code, &TypeCode::code);
    if (found == kTypeCodes.end())
      header.refusal = "its dtype '" + std::string(description) +
                       "' is not supported; use bool, an integer type, "
                       "float16, float32 or float64";
    else
      header.type = found->type;
    return {};
  }

  Status parseShape() {
    if (!take("("))
      return malformed();
    header.dims.clear();
    while (!take(")")) {
      int64_t dim = 0;
      auto [end, error] =
          std::from_chars(rest.data(), rest.data() + rest.size(), dim);
      if (error != std::errc() || dim < 0)
        return malformed();
      rest.remove_prefix(end - rest.data());
      header.dims.push_back(dim);
      // Python 2 marked its long integers.
      take("L");
      if (!take(",") && !rest.starts_with(')'))
        return malformed();
    }
    return {};
  }

  std::string_view rest;
  Header header;
};

} // namespace

rt::Expected<Header> parseHeader(std::string_view text) {
  return Parser(text).parse();
}

std::string printHeader(DType type, const rt::Dims &dims) {
  std::string text = rt::byteWidth(type) == 1 ? "{'descr': '|" : "{'descr': '<";
  text += std::ranges::find(kTypeCodes, type, &TypeCode::type)->code;
  text += "', 'fortran_order': False, 'shape': (";
  for (int64_t dim : dims)
    text += std::to_string(dim) + ",";
  return text + ")}";
}

} // namespace amp::numpy
