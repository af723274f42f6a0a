// ONNX's sequences and optionals. An optional is held as what it contains.
#include "Execute/Call.h"

using namespace mlir;

namespace amp::exec {

static const Sequence &getItems(const Call &call) {
  if (call.operands.empty())
    fail("it lacks its sequence");
  return call.operands[0].getSequence();
}

static int64_t getItemPosition(const Call &call, size_t operand) {
  int64_t position =
      call.has(operand) ? readInt(call[operand], "position") : -1;
  return checkPosition(position, std::ssize(getItems(call)));
}

static Data constructSequence(const Call &call) {
  Sequence items;
  for (const Datum &item : call.operands)
    items.push_back(item.getTensor());
  return {items};
}

static Data insertItem(const Call &call) {
  Sequence items = getItems(call);
  int64_t size = std::ssize(items);
  bool appends = !call.has(2) || readInt(call[2], "position") == size;
  items.insert(items.begin() + (appends ? size : getItemPosition(call, 2)),
               call[1]);
  return {std::move(items)};
}

static Data eraseItem(const Call &call) {
  Sequence items = getItems(call);
  items.erase(items.begin() + getItemPosition(call, 1));
  return {std::move(items)};
}

static Data joinItems(const Call &call) {
  Sequence items = getItems(call);
  if (items.empty())
    fail("its sequence is empty");
  bool stacks = call.getInt("new_axis") != 0;
  int64_t axis = checkAxis(call.getInt("axis"), items[0].rank() + stacks);
  if (stacks)
    for (Array &item : items)
      item = insertAxis(item, std::min(axis, item.rank()));
  return {concatenate(items, axis)};
}

static Data splitIntoItems(const Call &call) {
  const Array &input = call[0];
  int64_t axis = checkAxis(call.getInt("axis"), input.rank());
  int64_t length = input.dims[axis], start = 0;
  Dims sizes = call.readInts(1);
  if (!call.has(1) || call[1].rank() == 0) {
    int64_t size = sizes.empty() ? 1 : sizes[0];
    if (size < 1)
      fail("it cannot split into parts of size {0}", size);
    sizes.assign(length / size, size);
    if (length % size)
      sizes.push_back(length % size);
  }
  bool squeezes = !call.has(1) && !call.getInt("keepdims", 1);
  Sequence items;
  for (int64_t size : sizes) {
    if (size < 0 || size > length - start)
      break;
    items.push_back(squeezes ? pickSlice(input, axis, start)
                             : slice(input, axis, start, size));
    start += size;
  }
  if (start != length || items.size() != sizes.size())
    fail("its sizes do not add up to the {0} of axis {1}", length, axis);
  return {std::move(items)};
}

static bool hasContent(const Call &call) {
  return call.has(0) || (!call.operands.empty() && call.operands[0].sequence);
}

static Data getContent(const Call &call) {
  if (!hasContent(call))
    fail("its optional is empty");
  return {call.operands[0]};
}

Routine findSequenceRoutine(StringRef kind) {
  static const llvm::StringMap<Routine> kRoutines = {
      {"SequenceEmpty", constructSequence},
      {"SequenceConstruct", constructSequence},
      {"SequenceInsert", insertItem},
      {"SequenceErase", eraseItem},
      {"ConcatFromSequence", joinItems},
      {"SplitToSequence", splitIntoItems},
      {"SequenceAt",
       [](const Call &call) -> Data {
         return {getItems(call)[getItemPosition(call, 1)]};
       }},
      {"SequenceLength",
       [](const Call &call) -> Data {
         return {reshape(makeInts(std::ssize(getItems(call))), {})};
       }},
      {"Identity", [](const Call &call) { return Data(call.operands); }},
      {"Optional", [](const Call &call) { return Data(call.operands); }},
      {"OptionalGetElement", getContent},
      {"OptionalHasElement", [](const Call &call) -> Data {
         return {makeScalar(hasContent(call), DType::Bool)};
       }}};
  return kRoutines.lookup(kind);
}

} // namespace amp::exec
