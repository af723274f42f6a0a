#include "Choices/JsonTree.h"

#include "amp/Runtime/StrayFiles.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/Support/ConvertUTF.h"

#include <nlohmann/json.hpp>
#include <sstream>

using namespace mlir;
using namespace amp;

std::string JsonTree::describe() const {
  switch (kind) {
  case JsonTree::Kind::Null:
    return "null";
  case JsonTree::Kind::Boolean:
    return truth ? "true" : "false";
  case JsonTree::Kind::Number:
    return "the number " + text;
  case JsonTree::Kind::String:
    return "the string '" + text + "'";
  case JsonTree::Kind::Array:
    return "an array";
  case JsonTree::Kind::Object:
    return "an object";
  }
  llvm_unreachable("every kind is handled");
}

namespace {
class TreeBuilder : public nlohmann::json_sax<nlohmann::json> {
public:
  TreeBuilder(const std::string &text, LineReporter report)
      : text(text), stream(text), report(report) {}

  FailureOr<JsonTree> run() {
    open.emplace_back();
    if (!nlohmann::json::sax_parse(stream, this))
      return failure();
    return std::move(open.front().tree.members.front());
  }

  bool null() override { return add({JsonTree::Kind::Null}); }
  bool boolean(bool value) override {
    return add({.kind = JsonTree::Kind::Boolean, .truth = value});
  }
  bool number_integer(number_integer_t value) override {
    return number_float(static_cast<double>(value), std::to_string(value));
  }
  bool number_unsigned(number_unsigned_t value) override {
    return number_float(static_cast<double>(value), std::to_string(value));
  }
  bool number_float(double value, const std::string &spelling) override {
    return add(
        {.kind = JsonTree::Kind::Number, .number = value, .text = spelling});
  }
  bool string(std::string &value) override {
    return add({.kind = JsonTree::Kind::String, .text = value});
  }
  bool binary(binary_t &) override { return false; }
  bool start_object(size_t) override { return begin(JsonTree::Kind::Object); }
  bool start_array(size_t) override { return begin(JsonTree::Kind::Array); }
  bool end_object() override { return end(); }
  bool end_array() override { return end(); }

  bool key(std::string &name) override {
    Open &object = open.back();
    object.key = name;
    object.keyLine = getLine();
    if (object.keys.insert(name).second)
      return true;
    report(object.keyLine) << "the key '" << name << "' is given twice";
    return false;
  }

  bool parse_error(size_t, const std::string &,
                   const nlohmann::json::exception &problem) override {
    StringRef cause = problem.what();
    cause = cause.split(cause.contains(" - ") ? " - " : "] ").second;
    InFlightDiagnostic error = report(getLine());
    error << "not valid JSON: " << cause.split("; last read").first;
    StringRef before = StringRef(text).take_front(counted).rtrim();
    char last = counted < text.size() ? text[counted] : '\0';
    if (before.ends_with(",") && (last == ']' || last == '}'))
      error.attachNote() << "help: remove the comma before '" << last << "'";
    else if (last == '/' || last == '#')
      error.attachNote() << "help: JSON has no comments";
    else if (last == '\'')
      error.attachNote() << "help: JSON strings take double quotes";
    return false;
  }

private:
  struct Open {
    JsonTree tree;
    /// Of the member that comes next.
    std::string key;
    unsigned keyLine = 0;
    llvm::StringSet<> keys;
  };

  /// That of the last character read. The parser does not look further ahead.
  unsigned getLine() {
    auto read = static_cast<size_t>(
        stream.rdbuf()->pubseekoff(0, std::ios::cur, std::ios::in));
    for (; counted + 1 < read; ++counted)
      line += text[counted] == '\n';
    return line;
  }

  bool add(JsonTree value) {
    Open &parent = open.back();
    value.line = value.line ? value.line : getLine();
    value.key = parent.key;
    value.keyLine = parent.keyLine;
    parent.tree.members.push_back(std::move(value));
    return true;
  }

  bool begin(JsonTree::Kind kind) {
    // Destroying a tree recurses.
    static constexpr size_t kDeepest = 32;
    open.push_back({{kind, getLine()}});
    if (open.size() > kDeepest)
      report(getLine()) << "arrays and objects are nested too deeply";
    return open.size() <= kDeepest;
  }

  bool end() { return add(open.pop_back_val().tree); }

  const std::string &text;
  std::istringstream stream;
  LineReporter report;
  SmallVector<Open, 0> open;
  size_t counted = 0;
  unsigned line = 1;
};
} // namespace

FailureOr<JsonTree> amp::parseJsonTree(StringRef bytes, LineReporter report) {
  // No JSON starts as those do.
  if (std::string stray = rt::explainStrayBytes(bytes, ""); !stray.empty())
    return report(0) << stray;
  std::string text;
  ArrayRef<char> raw(bytes.data(), bytes.size());
  if (!llvm::hasUTF16ByteOrderMark(raw))
    text = bytes.str();
  else if (!llvm::convertUTF16ToUTF8String(raw, text))
    return report(0) << "it starts as UTF-16, but is not; save it as UTF-8";
  // The parser would take a zero byte for the end of the text.
  if (llvm::is_contained(text, '\0'))
    return report(0) << "it holds zero bytes, so it is not JSON in UTF-8, or "
                        "in UTF-16 with a byte-order mark";
  return TreeBuilder(text, report).run();
}
