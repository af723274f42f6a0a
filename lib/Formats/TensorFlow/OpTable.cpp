#include "OpTable.h"

using namespace mlir;

namespace amp::tf {

static constexpr StringLiteral kTable =
#include "amp/Formats/TensorFlow/Ops.inc"
    ;

/// No real node has more inputs or outputs.
static constexpr int64_t kMostSites = 1 << 16;

namespace {
/// One word of the table.
struct Word {
  Site site;
  /// The attribute that says how many there are.
  StringRef count;
  bool listsTypes = false;
  std::optional<ShapeSource> shape;
};

struct Line {
  SmallVector<Word, 0> inputs, outputs;
  FloatSet allowed = kF32 | kF64;
};
} // namespace

static Word parseWord(StringRef text, StringRef painted) {
  Word word;
  Site &site = word.site;
  if (text.contains(':'))
    std::tie(site.name, text) = text.split(':');
  if (size_t at = text.find_first_of("@#"); at != StringRef::npos) {
    word.shape = {static_cast<unsigned>(text.back() - '0'), text[at] == '#'};
    text = text.take_front(at);
  }
  word.listsTypes = text.consume_front("*");
  if (text.contains('*'))
    std::tie(word.count, text) = text.split('*');
  site.isList = text.consume_front("[") && text.consume_back("]");
  if (!text.starts_with("DT_"))
    std::tie(site.attribute, text) = text.split('=');
  (void)DataType_Parse(text.str(), &site.type);
  site.isPainted = !painted.empty() && site.attribute == painted;
  return word;
}

static const Line *findLine(StringRef op) {
  static const llvm::StringMap<Line> kLines = [] {
    llvm::StringMap<Line> lines;
    for (StringRef text : llvm::split(kTable, '\n')) {
      if (text.empty() || text.starts_with("#"))
        continue;
      auto [sides, choice] = text.split(" | ");
      auto [painted, lows] = choice.split(' ');
      auto [name, words] = sides.split(' ');
      Line &line = lines[name];
      SmallVector<Word, 0> *side = &line.inputs;
      for (StringRef word : llvm::split(words, ' '))
        if (word == ">")
          side = &line.outputs;
        else
          side->push_back(parseWord(word, painted));
      for (StringRef low : llvm::split(lows, ' '))
        line.allowed |= low == "f16" ? kF16 : low == "bf16" ? kBF16 : 0;
    }
    return lines;
  }();
  auto found = kLines.find(op);
  return found == kLines.end() ? nullptr : &found->second;
}

bool isKnownOp(StringRef op) { return findLine(op) != nullptr; }

/// Returns what is wrong with the node, if anything is.
static std::string addSites(const Word &word, const Node &node,
                            SmallVectorImpl<Site> &sites) {
  Site site = word.site;
  if (word.listsTypes) {
    for (auto [position, type] :
         llvm::enumerate(getAttr(node, site.attribute).list().type())) {
      site.type = static_cast<DataType>(type);
      site.position = position;
      sites.push_back(site);
    }
    return {};
  }
  if (const AttrValue &stated = getAttr(node, site.attribute);
      stated.has_type())
    site.type = stated.type();
  if (site.type == DT_INVALID)
    return ("lacks a type in its attribute '" + site.attribute + "'").str();
  int64_t count = word.count.empty() ? 1 : getAttr(node, word.count).i();
  if (count < 0 || count > kMostSites)
    return ("has " + Twine(count) + " in its attribute '" + word.count + "'")
        .str();
  sites.append(count, site);
  return {};
}

std::optional<Sites> findSites(const Node &node, std::string &problem) {
  const Line *line = findLine(node.op());
  // In a function that is a template, the caller fills in the attributes.
  if (!line || llvm::any_of(node.attr(), [](const Attr &attr) {
        return attr.value().has_placeholder();
      }))
    return std::nullopt;
  Sites sites{.allowed = line->allowed};
  for (auto [words, side] : {std::pair(&line->inputs, &sites.inputs),
                             std::pair(&line->outputs, &sites.outputs)})
    for (const Word &word : *words)
      if (problem = addSites(word, node, *side); !problem.empty())
        return std::nullopt;
  return sites;
}

std::optional<Sites> findSites(const Prototype &prototype) {
  Sites sites;
  for (auto [arguments, side] :
       {std::pair(&prototype.input_arg(), &sites.inputs),
        std::pair(&prototype.output_arg(), &sites.outputs)})
    for (const Prototype::Argument &argument : *arguments) {
      if (argument.type() == DT_INVALID || !argument.number_attr().empty())
        return std::nullopt;
      side->push_back({.type = argument.type(), .name = argument.name()});
    }
  return sites;
}

std::optional<ShapeSource> findShapeSource(StringRef op, unsigned output) {
  const Line *line = findLine(op);
  return line && output < line->outputs.size() ? line->outputs[output].shape
                                               : std::nullopt;
}

} // namespace amp::tf
