// Ops that rearrange, repeat, join or split tensors.

#include "Lowering.h"

using namespace mlir;

namespace amp::torch {

static Value swapAxes(Lowering &n, int64_t a, int64_t b) {
  if (n.rank() < 2)
    return n.make("identity", n.self());
  Ints order = llvm::to_vector(llvm::seq(n.rank()));
  std::swap(order[Lowering::wrap(a, n.rank())],
            order[Lowering::wrap(b, n.rank())]);
  return n.transpose(n.self(), order);
}

static Value lowerMoveAxes(Lowering &n) {
  Ints from = n.getInts("source"), to = n.getInts("destination"),
       order(n.rank(), -1);
  require(from.size() == to.size());
  for (auto [source, destination] : llvm::zip(from, to))
    order[Lowering::wrap(destination, n.rank())] =
        Lowering::wrap(source, n.rank());
  for (int64_t axis : llvm::seq(n.rank()))
    if (!llvm::is_contained(order, axis)) {
      require(llvm::is_contained(order, -1));
      *llvm::find(order, -1) = axis;
    }
  return n.transpose(n.self(), order);
}

/// Export takes a dynamic size not to be 1.
static Value lowerSqueeze(Lowering &n) {
  Ints axes = n.node.find("dim") && n.rank()
                  ? n.getInts("dim")
                  : llvm::to_vector(llvm::seq(n.rank()));
  llvm::erase_if(axes, [&](int64_t axis) { return n.size(axis) != 1; });
  return axes.empty() ? n.make("identity", n.self())
                      : n.make("squeeze", {n.self(), n.ints(axes)});
}

static Value lowerFlatten(Lowering &n) {
  if (n.rank() == 0)
    return n.reshape(n.self(), n.ints(1));
  int64_t first = n.getAxis("start_dim", 0), last = n.getAxis("end_dim", -1);
  require(first <= last);
  if (first == 1 && last + 1 == n.rank())
    return n.make("flatten", n.self());
  Value merged = n.make("reduce_prod", n.measure(n.self(), first, last + 1));
  return n.reshape(n.self(), n.concat({n.measure(n.self(), 0, first), merged,
                                       n.measure(n.self(), last + 1)}));
}

/// A size of -1 keeps the axis as it is.
static Value lowerExpand(Lowering &n) {
  SmallVector<Item> sizes(n.list("size"));
  for (Item &size : sizes)
    if (size.kind == Item::Kind::Int && size.integer == -1)
      size.integer = 1;
  return n.make("expand", {n.self(), n.sizes(sizes)});
}

static Value lowerRepeat(Lowering &n) {
  SmallVector<Item> counts(n.list(n.node.base == "tile" ? "dims" : "repeats"));
  int64_t extra = std::ssize(counts) - n.rank();
  require(extra <= limits::kRank && !counts.empty());
  if (extra < 0)
    counts.insert(counts.begin(), -extra, {Item::Kind::Int, 1});
  Term x = extra > 0 ? n.unsqueeze(n.self(), llvm::to_vector(llvm::seq(extra)))
                     : n.self();
  return n.make("tile", {x, n.sizes(counts)});
}

static Value lowerJoin(Lowering &n) {
  bool stacks = n.node.base == "stack";
  SmallVector<Item *> given = n.node.getTensors();
  require(!given.empty());
  // For old programs' sake, an empty vector may be joined to anything.
  auto kept = llvm::filter_to_vector(given, [&](const Item *item) {
    return stacks || item->variable->sizes != Ints{0};
  });
  if (kept.empty())
    kept = given;
  require(kept[0]->variable->sizes.has_value());
  int64_t axis =
      n.getAxis("dim", 0, std::ssize(*kept[0]->variable->sizes) + stacks);
  // One that is left out still takes part in promotion.
  SmallVector<Term> parts;
  for (Item *item : given)
    if (!llvm::is_contained(kept, item))
      n.make("identity", n.promote(*item));
  for (Item *item : kept)
    parts.push_back(stacks ? n.unsqueeze(n.promote(*item), axis)
                           : n.promote(*item));
  return n.join(parts, axis);
}

static Values split(Lowering &n, Value sizes, int64_t axis, size_t count) {
  require(count > 0);
  n.leader = n.makeOp("split", {n.self(), sizes}, n.intAttr("axis", axis),
                      SmallVector<Type>(count, n.getElement(n.self())));
  return n.leader->getResults();
}

/// The number of parts is fixed at export, and the last takes the rest.
static Values lowerSplit(Lowering &n) {
  int64_t axis = n.getAxis("dim", 0), count = std::ssize(n.node.outputs);
  if (n.node.find("split_sizes") || n.node.overload == "sizes") {
    ArrayRef<Item> sizes =
        n.list(n.node.find("split_sizes") ? "split_sizes" : "split_size");
    return split(n, n.sizes(sizes), axis, sizes.size());
  }
  Value total = n.sizeOf(n.self(), axis), each;
  if (n.has("chunks")) {
    int64_t chunks = n.getEach("chunks", 1)[0];
    each = n.make("div",
                  {n.make("add", {total, n.ints(chunks - 1)}), n.ints(chunks)});
  } else {
    each = n.sizes("split_size");
  }
  SmallVector<Term> sizes(std::max<int64_t>(count - 1, 0), each);
  sizes.push_back(
      n.make("sub", {total, n.make("mul", {each, n.ints(count - 1)})}));
  return split(n, n.concat(sizes), axis, count);
}

static Values lowerUnbind(Lowering &n) {
  int64_t axis = n.getAxis("dim", 0);
  return llvm::map_to_vector(
      split(n, n.ints(Ints(n.node.outputs.size(), 1)), axis,
            n.node.outputs.size()),
      [&](Value part) { return n.make("squeeze", {part, n.ints(axis)}); });
}

/// PyTorch lists both sides of the last axis first.
static Value lowerPad(Lowering &n) {
  StringRef base = n.node.base, mode = n.getString("mode", "constant");
  mode = base.starts_with("reflection")                           ? "reflect"
         : base.starts_with("replication") || mode == "replicate" ? "edge"
         : mode == "circular"                                     ? "wrap"
                                                                  : mode;
  ArrayRef<Item> pairs = n.list(n.node.find("pad") ? "pad" : "padding");
  require(pairs.size() % 2 == 0 && std::ssize(pairs) <= 2 * n.rank());
  SmallVector<Item> pads(2 * n.rank(), {Item::Kind::Int});
  for (auto [index, pad] : llvm::enumerate(pairs))
    pads[(index % 2 + 1) * n.rank() - 1 - index / 2] = pad;
  // It reflects before it crops, and ONNX after.
  if (mode == "reflect" &&
      llvm::any_of(pads, [](const Item &pad) { return pad.integer < 0; })) {
    Value all = n.sizes(pads), added = n.make("max", {all, n.integer(0)});
    Value whole =
        n.lead(n.make("pad", {n.self(), added}, n.textAttr("mode", mode)));
    return n.make("pad", {whole, n.make("sub", {all, added})});
  }
  SmallVector<Term> operands = {n.self(), n.sizes(pads)};
  if (n.has("value") && mode == "constant")
    operands.push_back(n.promote("value"));
  return n.make("pad", operands, n.textAttr("mode", mode));
}

static Value lowerPixelShuffle(Lowering &n) {
  bool isUp = n.node.base == "pixel_shuffle";
  int64_t factor =
              n.getEach(isUp ? "upscale_factor" : "downscale_factor", 1)[0],
          outer = n.rank() - 3;
  require(outer >= 0 && factor > 0);
  Value batch = n.measure(n.self(), 0, outer),
        image = n.measure(n.self(), outer);
  Value more = n.ints({1, factor, factor}),
        fewer = n.ints({factor * factor, 1, 1});
  Value coarse = n.make("div", {image, isUp ? fewer : more});
  Value block = n.ints(factor), channels = n.slice(coarse, 0, 1),
        rows = n.slice(coarse, 1, 2), columns = n.slice(coarse, 2, 3);
  Value x = n.reshape(
      n.self(), isUp
                    ? n.concat({batch, channels, block, block, rows, columns})
                    : n.concat({batch, channels, rows, block, columns, block}));
  Ints order = llvm::to_vector(llvm::seq(outer + 1));
  for (int64_t axis : isUp ? Ints{3, 1, 4, 2} : Ints{2, 4, 1, 3})
    order.push_back(outer + axis);
  return n.reshape(
      n.transpose(x, order),
      n.concat({batch, n.make("mul", {coarse, isUp ? more : fewer})}));
}

static void addReshapes(Lowerers &all) {
  all.add("alias clone contiguous detach lift_fresh resolve_conj resolve_neg",
          [](Lowering &n) { return n.make("identity", n.self()); });
  all.add("_unsafe_view reshape view", [](Lowering &n) {
    return n.reshape(n.self(),
                     n.sizes(n.node.find("shape") ? "shape" : "size"));
  });
  // Decomposed pools use it to restate the strides of axes of size 1.
  all.add("as_strided", [](Lowering &n) {
    const Variable &from = n.stated(), *to = n.node.outputs[0];
    require(to && from.isContiguous && to->isContiguous &&
            from.sizes == to->sizes && from.symbols == to->symbols &&
            !n.has("storage_offset"));
    return n.make("identity", n.self());
  });
  all.add("reshape_as view_as", [](Lowering &n) {
    return n.reshape(n.self(), n.measure(n.in("other")));
  });
  all.add("flatten ravel", lowerFlatten);
  all.add("unflatten", [](Lowering &n) {
    int64_t axis = n.getAxis("dim");
    return n.reshape(n.self(),
                     n.concat({n.measure(n.self(), 0, axis), n.sizes("sizes"),
                               n.measure(n.self(), axis + 1)}));
  });
  all.add("squeeze", lowerSqueeze);
  all.add("unsqueeze", [](Lowering &n) {
    return n.unsqueeze(n.self(), n.getAxis("dim", {}, n.rank() + 1));
  });
}

static void addTransposes(Lowerers &all) {
  all.add("mT t", [](Lowering &n) { return swapAxes(n, -2, -1); });
  all.add("swapdims transpose", [](Lowering &n) {
    return swapAxes(n, n.getInt("dim0"), n.getInt("dim1"));
  });
  all.add("swapaxes", [](Lowering &n) {
    return swapAxes(n, n.getInt("axis0"), n.getInt("axis1"));
  });
  all.add("numpy_T", [](Lowering &n) { return n.make("transpose", n.self()); });
  all.add("permute", [](Lowering &n) {
    Ints order = n.getInts("dims");
    for (int64_t &axis : order)
      axis = Lowering::wrap(axis, std::ssize(order));
    return n.transpose(n.self(), order);
  });
  all.add("moveaxis movedim", lowerMoveAxes);
  all.add("pixel_shuffle pixel_unshuffle", lowerPixelShuffle);
}

void addViewLowerers(Lowerers &all) {
  addReshapes(all);
  addTransposes(all);
  all.add("broadcast_to expand", lowerExpand);
  all.add("expand_as", [](Lowering &n) {
    return n.make("expand", {n.self(), n.measure(n.in("other"))});
  });
  all.addMany("broadcast_tensors", [](Lowering &n) {
    auto tensors = llvm::map_to_vector(n.node.getTensors(),
                                       [&](Item *item) { return n.in(*item); });
    Value common = n.integer(0);
    for (Term tensor : tensors) {
      require(n.getElement(tensor) == n.getOutput());
      common = n.make("expand", {common, n.measure(tensor)});
    }
    return llvm::map_to_vector(tensors, [&](Term tensor) {
      return n.make("expand", {tensor, n.measure(common)});
    });
  });
  all.add("repeat tile", lowerRepeat);
  all.add("cat concat concatenate stack", lowerJoin);
  all.addMany("chunk split split_with_sizes unsafe_chunk unsafe_split",
              lowerSplit);
  all.addMany("unbind", lowerUnbind);
  all.add(
      "constant_pad_nd pad reflection_pad1d reflection_pad2d reflection_pad3d "
      "replication_pad1d replication_pad2d replication_pad3d",
      lowerPad);
  all.add("tril triu", [](Lowering &n) {
    return n.makeOnnx("Trilu", {n.self(), n.scalar(n.sizes("diagonal", 0))},
                      n.intAttr("upper", n.node.base == "triu"));
  });
}

} // namespace amp::torch
