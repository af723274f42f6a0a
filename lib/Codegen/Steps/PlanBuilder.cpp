#include "Steps/PlanBuilder.h"

#include "Graph/Naming.h"
#include "amp/Dialect/Constants.h"
#include "amp/Dialect/Names.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;

namespace amp::codegen {
namespace {

bool touchesLow(Operation *op) {
  // A wide one is asked again for each of its parts.
  if (isa<ConcatOp>(op))
    return isLow(getElementType(op->getResult(0)));
  return llvm::any_of(getDataOperands(op), [](Value operand) {
    return isLow(getElementType(operand));
  });
}

rt::Port makePort(std::string name, const rt::View &view) {
  return {std::move(name), view.type, view.dims, view.buffer};
}

} // namespace

void PlanBuilder::build(func::FuncOp function) {
  Block &block = function.front();
  partition = fuse(block, plan.target, plan.exact);
  layouts = assignLayouts(block, partition);

  for (BlockArgument input : block.getArguments())
    plan.inputs.push_back(makePort(getInputName(function, input.getArgNumber()),
                                   allocate(input, Layout::RowMajor)));

  for (Operation &op : block) {
    for (Value result : op.getResults()) {
      if (auto group = partition.groups.find(result);
          group != partition.groups.end())
        addGroup(group->second);
      auto found = partition.calls.find(result);
      if (found == partition.calls.end())
        continue;
      const LibraryCall &call = found->second;
      rt::Step step{joinNames(call.ops, /*orTypes=*/true), {}};
      if (isAttention(call.getContraction()))
        step.work = makeAttentionStep(*this, call);
      else if (isa<ConvOp>(call.getContraction()))
        step.work = makeConvStep(*this, call);
      else
        step.work = makeMatmulStep(*this, call);
      countLibraryWork(step);
      plan.steps.push_back(std::move(step));
    }
  }

  for (OpOperand &output : block.getTerminator()->getOpOperands()) {
    Value value = output.get();
    rt::View view = getView(value);
    if (view.offset != 0 || !isPacked(view, Layout::RowMajor))
      view = copy(value, getShape(value), Layout::RowMajor);
    plan.outputs.push_back(
        makePort(getOutputName(function, output.getOperandNumber()), view));
  }
}

void PlanBuilder::addGroup(const Group &group) {
  Value root = group.root;
  Layout layout = layouts.lookup(root);
  if (isEmpty(root)) {
    allocate(root, layout);
    return;
  }
  if (std::optional<rt::View> alias = storage.findAlias(root))
    return storage.bind(root, *alias);

  bool isBegun = concats.contains(root);
  rt::View out =
      isBegun ? concats[root]
              : storage.allocate(getElementType(root), getShape(root), layout);
  if (Operation *op = root.getDefiningOp(); isBegun || isWideConcat(op)) {
    for (OpOperand &part : op->getOpOperands())
      if (!isEmpty(part.get()) && placed.lookup(part.get()) != op)
        addKernel(group, part.get(), findPlace(part, out));
  } else {
    addKernel(group, root, out, findLoneCasts(root));
  }
  // Only now, or the kernel would load the value that it is to compute.
  storage.bind(root, out);
}

SmallVector<Value> PlanBuilder::findLoneCasts(Value value) {
  // A kernel can take only so many pointers.
  constexpr size_t kMostCasts = 4;
  SmallVector<Value> casts;
  for (Operation *user : value.getUsers())
    if (casts.size() < kMostCasts && isa<CastOp>(user) &&
        partition.groups.contains(user->getResult(0)) &&
        layouts.lookup(user->getResult(0)) == layouts.lookup(value))
      casts.push_back(user->getResult(0));
  return casts;
}

rt::View PlanBuilder::findPlace(OpOperand &part, rt::View whole) {
  auto concat = cast<ConcatOp>(part.getOwner());
  int64_t axis =
      wrapAxis(static_cast<int64_t>(concat.getAxis()), concat.getResult());
  std::vector<int64_t> &starts = partStarts[concat];
  if (starts.empty()) {
    starts.push_back(0);
    for (Value each : concat->getOperands())
      starts.push_back(starts.back() + getShape(each)[axis]);
  }
  whole.offset += starts[part.getOperandNumber()] * whole.strides[axis];
  whole.dims = getShape(part.get());
  return whole;
}

std::optional<rt::View> PlanBuilder::placeInConcat(Value part, Layout layout) {
  auto concat = dyn_cast_or_null<ConcatOp>(getOnlyUser(part));
  if (!concat || !partition.groups.contains(concat) ||
      !partition.calls.contains(part))
    return std::nullopt;
  // With other parts that need kernels, it would add steps and not save one.
  if (!isWideConcat(concat) &&
      llvm::count_if(concat->getOperands(), [&](Value other) {
        return !partition.calls.contains(other);
      }) > 1)
    return std::nullopt;
  Value whole = concat.getResult();
  rt::View out = concats.contains(whole)
                     ? concats[whole]
                     : storage.allocate(getElementType(whole), getShape(whole),
                                        layouts.lookup(whole));
  rt::View place = findPlace(*part.use_begin(), out);
  if (!isPacked(place, layout) ||
      place.offset * rt::byteWidth(place.type) % kVectorBytes != 0)
    return std::nullopt;
  concats[whole] = out;
  placed[part] = concat;
  place.strides = getPackedStrides(layout, place.dims);
  return place;
}

void PlanBuilder::addKernel(const Group &group, Value value,
                            const rt::View &out, ArrayRef<Value> casts) {
  KernelSpec spec{value, out, layouts.lookup(group.root)};
  for (Value cast : casts)
    spec.casts.emplace_back(
        cast,
        storage.allocate(getElementType(cast), getShape(cast), spec.layout));
  spec.cost = group.cost;
  spec.touchesLow =
      isLow(getElementType(value)) || llvm::any_of(group.ops, touchesLow) ||
      llvm::any_of(casts,
                   [](Value cast) { return isLow(getElementType(cast)); });
  for (Operation *op : group.ops)
    if (getKind(op) == OpKind::Row)
      spec.rowOps.push_back(op);
  // Rows are read several times and written once at most.
  if (!spec.rowOps.empty())
    spec.layout = layouts.lookup(spec.rowOps.front()->getOperand(0));
  rt::Step step{joinNames(group.ops, /*orTypes=*/true),
                kernels.add(spec, storage)};
  step.bytes = countBytes(out);
  countKernelWork(step, group, value, storage);
  for (const auto &[cast, view] : spec.casts) {
    step.bytes += countBytes(view);
    storage.bind(cast, view);
  }
  plan.steps.push_back(std::move(step));
}

rt::View PlanBuilder::allocate(Value value, Layout layout) {
  std::optional<rt::View> place = placeInConcat(value, layout);
  rt::View view =
      place ? *place
            : storage.allocate(getElementType(value), getShape(value), layout);
  storage.bind(value, view);
  return view;
}

rt::View PlanBuilder::getWidened(Value constant) {
  SmallVector<float> wide =
      llvm::to_vector_of<float>(getReals(getConstant(constant)));
  return storage.addTable(
      rt::DType::F32,
      {reinterpret_cast<char *>(wide.data()), wide.size_in_bytes()});
}

rt::View PlanBuilder::getView(Value value) {
  return storage.find(value).value_or(rt::View());
}

rt::View PlanBuilder::getBroadcastView(Value value, Shape shape) {
  return broadcast(getView(value), shape);
}

rt::View PlanBuilder::getPacked(Value value, Shape shape, Layout layout) {
  rt::View view = getBroadcastView(value, shape);
  if (!isPacked(view, layout) ||
      view.offset * rt::byteWidth(view.type) % kVectorBytes != 0)
    view = copy(value, shape, layout);
  view.strides = getPackedStrides(layout, shape);
  return view;
}

rt::View PlanBuilder::copy(Value value, Shape shape, Layout layout) {
  for (const rt::View &known : copies[value])
    if (Shape(known.dims) == shape && isPacked(known, layout))
      return known;

  rt::View from = getBroadcastView(value, shape), to;
  if (storage.isConstant(from)) {
    to = storage.repackConstant(from, layout);
  } else {
    // A stand-in for the value gives the kernel the broadcast shape.
    Type element = getElementType(value);
    Block scratch;
    Value source = scratch.addArgument(RankedTensorType::get(shape, element),
                                       value.getLoc());
    storage.bind(source, from);
    to = storage.allocate(element, shape, layout);
    KernelSpec spec{source, to, layout};
    spec.touchesLow = isLow(element);
    plan.steps.push_back({"copy of " + describeSource(value),
                          kernels.add(spec, storage),
                          countBytes(from) + countBytes(to)});
    storage.unbind(source);
  }
  copies[value].push_back(to);
  return to;
}

} // namespace amp::codegen
