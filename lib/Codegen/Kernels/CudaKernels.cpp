// How CUDA kernels share their elements among threads.
#include "Kernels/Kernel.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"

#include <numeric>

using namespace mlir;

namespace amp::codegen {
namespace {

constexpr int64_t kWarp = 32, kBlock = 256;
/// Shared memory for a block's reduction: 8 bytes for each warp and each part
/// of the state, which has two at most.
constexpr llvm::StringLiteral kPartials = "partials";
constexpr int64_t kPartialSlots = 2 * kBlock / kWarp;
constexpr unsigned kSharedSpace = 3, kSlotBytes = 8;

/// Shared memory for a transpose: a square of 4-byte slots. The extra column
/// spreads a column's elements over the banks.
constexpr llvm::StringLiteral kTile = "tile";
constexpr int64_t kTileSide = 64, kTilePitch = kTileSide + 1;
constexpr unsigned kTileSlotBytes = 4;

using Combine = function_ref<Scalars(const Scalars &, const Scalars &)>;

/// The neighbouring elements that one thread takes: 16 bytes of them, unless
/// the copies of their code would be too large.
int64_t chooseLanes(const KernelSpec &spec, int64_t count) {
  constexpr int64_t kMaxUnrolledCost = 640;
  int64_t lanes = spec.touchesLow ? 8 : 4;
  while (lanes > 1 && lanes * spec.cost > kMaxUnrolledCost)
    lanes /= 2;
  return std::gcd(lanes, count);
}

/// The threads that share a row: one, a warp or a block.
int64_t chooseTeam(const RowNest &nest) {
  constexpr int64_t kShortRow = 16, kLongRow = 2048, kManyRows = 1024;
  // Where rows interleave in memory, a thread for each reads them coalesced.
  if (nest.getLength() <= kShortRow ||
      (!nest.isContiguous() && nest.getRowCount() >= kManyRows))
    return 1;
  return nest.getLength() <= kLongRow ? kWarp : kBlock;
}

/// Moves `op` before `limit`, with the operands that it has in between.
void hoist(Operation *op, Operation *limit) {
  if (!op || op->getBlock() != limit->getBlock() || op->isBeforeInBlock(limit))
    return;
  for (Value operand : op->getOperands())
    hoist(operand.getDefiningOp(), limit);
  op->moveBefore(limit);
}

/// Moves the loads of inputs ahead of the block's math functions: LLVM does not
/// merge loads across the inline assembly that libdevice brings.
void hoistLoads(Block *block) {
  DenseSet<Operation *> late;
  Operation *firstMath = nullptr;
  for (Operation &op : llvm::make_early_inc_range(*block)) {
    auto load = dyn_cast<LLVM::LoadOp>(op);
    bool movable =
        load
            ? load.getAddr().getType().getAddressSpace() != kSharedSpace
            : isa<LLVM::GEPOp>(op) || isa<arith::ArithDialect>(op.getDialect());
    if (!movable || llvm::any_of(op.getOperands(), [&](Value operand) {
          return late.contains(operand.getDefiningOp());
        })) {
      if (!firstMath && isa<math::MathDialect>(op.getDialect()))
        firstMath = &op;
      if (firstMath)
        late.insert(&op);
    } else if (firstMath && load) {
      hoist(&op, firstMath);
    }
  }
}

class CudaKernel {
public:
  CudaKernel(const KernelSpec &spec, Storage &storage, bool exact)
      : spec(spec), b(spec.value.getContext()), elements(b, storage, exact) {
    elements.mergesLoads = true;
  }

  void emitLoop() {
    int64_t count = getCount(getShape(spec.value));
    int64_t lanes = chooseLanes(spec, count);
    forEachTeam(count / lanes, 1, [&](const Expr &task, const Expr &) {
      SmallVector<Index> indices;
      for (int64_t lane = 0; lane < lanes; ++lane)
        indices.push_back(getVisited(b, spec, task * lanes + lane));
      emitStores(elements, spec, indices);
    });
  }

  /// A block computes a tile in the order of reading, and then stores it in the
  /// order of writing.
  void emitTiles(Crossing axes) {
    rt::Dims tiles = getShape(spec.value);
    for (int64_t axis : {axes.read, axes.write})
      tiles[axis] = llvm::divideCeilSigned(tiles[axis], kTileSide);
    Type element = getElementType(spec.value);
    forEachTeam(
        getCount(tiles), kBlock, [&](const Expr &number, const Expr &member) {
          Index tile = b.delinearize(number, tiles);
          sweepTile(tile, member, axes, axes.read,
                    [&](ArrayRef<Index> indices, ArrayRef<Value> slots) {
                      Scalars results;
                      for (const Index &index : indices)
                        results.push_back(elements.get(spec.value, index));
                      for (auto [result, slot] : llvm::zip(results, slots))
                        LLVM::StoreOp::create(b, encode(result, element), slot,
                                              kTileSlotBytes);
                    });
          gpu::BarrierOp::create(b);
          sweepTile(tile, member, axes, axes.write,
                    [&](ArrayRef<Index> indices, ArrayRef<Value> slots) {
                      Scalars results;
                      for (Value slot : slots)
                        results.push_back(decode(
                            b,
                            LLVM::LoadOp::create(b, getMemoryType(element),
                                                 slot, kTileSlotBytes),
                            element));
                      for (auto [result, index] : llvm::zip(results, indices))
                        b.store(result, spec.out, index, element);
                    });
        });
    family = "tiles_";
  }

  void emitRows() {
    RowNest nest(spec);
    int64_t team = chooseTeam(nest);
    forEachTeam(nest.getRowCount(), team,
                [&](const Expr &number, const Expr &member) {
                  emitRow(nest, nest.getRow(b, number), team, member);
                });
  }

  EmittedKernel finish() {
    gpu::ReturnOp::create(b);
    b.clearInsertionPoint();
    auto function = gpu::GPUFuncOp::create(
        b, "kernel", b.getFunctionType(b.getBody().getArgumentTypes(), {}));
    function.getBody().takeBody(b.getBody());
    function.walk(hoistLoads);
    function->setAttr(gpu::GPUDialect::getKernelFuncAttrName(),
                      b.getUnitAttr());
    function.setKnownBlockSizeAttr(
        b.getDenseI32ArrayAttr({static_cast<int32_t>(step.block[0]), 1, 1}));
    step.arguments = b.getArguments();
    return {function.getOperation(), std::move(step), family};
  }

private:
  template <typename IdOp>
  Expr readId(int64_t extent) {
    Value id = IdOp::create(b, gpu::Dimension::x);
    return b.variable(extent,
                      arith::IndexCastOp::create(b, b.getI64Type(), id));
  }

  /// Gives each task `team` threads. A team stays or leaves as one, so all of
  /// it reaches every shuffle and barrier.
  void forEachTeam(int64_t tasks, int64_t team,
                   function_ref<void(const Expr &, const Expr &)> emitTask) {
    int64_t threads =
        std::min(kBlock, llvm::divideCeilSigned(tasks * team, kWarp) * kWarp);
    int64_t blocks = llvm::divideCeilSigned(tasks * team, threads);
    step.block[0] = threads;
    step.grid[0] = blocks;
    IndexAlgebra::Division place =
        b.divide(readId<gpu::ThreadIdOp>(threads), team);
    Expr task =
        readId<gpu::BlockIdOp>(blocks) * (threads / team) + place.quotient;
    auto emitBody = [&] {
      emitTask(b.variable(tasks, b.emit(task).value), place.remainder);
    };
    if (blocks * threads == tasks * team)
      emitBody();
    else
      b.when(b.isWithin(task, tasks), emitBody);
  }

  /// Visits a tile in runs of neighbours `along` one of its axes, with their
  /// slots in shared memory.
  void sweepTile(const Index &tile, const Expr &member, Crossing axes,
                 int64_t along,
                 function_ref<void(ArrayRef<Index>, ArrayRef<Value>)> visit) {
    Shape shape = getShape(spec.value);
    bool reads = along == axes.read;
    int64_t across = reads ? axes.write : axes.read;
    int64_t lanes = chooseLanes(spec, shape[along]), runs = kTileSide / lanes;
    auto pointer = LLVM::LLVMPointerType::get(b.getContext(), kSharedSpace);
    b.fold(kTileSide * runs / kBlock, 1, {},
           [&](const Expr &round, const Scalars &) {
             IndexAlgebra::Division at =
                 b.divide(round * kBlock + member, runs);
             Expr line = tile[across] * kTileSide + at.quotient,
                  run = tile[along] * runs + at.remainder;
             b.when(b.isWithin(line, shape[across]) &
                        b.isWithin(run, shape[along] / lanes),
                    [&] {
                      Index index = tile;
                      index[across] =
                          b.variable(shape[across], b.emit(line).value);
                      Expr first =
                          b.variable(shape[along] / lanes, b.emit(run).value) *
                          lanes;
                      Value base = LLVM::AddressOfOp::create(b, pointer, kTile);
                      SmallVector<Index> indices;
                      SmallVector<Value> slots;
                      for (int64_t lane = 0; lane < lanes; ++lane) {
                        index[along] = first + lane;
                        indices.push_back(index);
                        Expr place = at.remainder * lanes + lane;
                        Expr slot = reads ? at.quotient * kTilePitch + place
                                          : place * kTilePitch + at.quotient;
                        slots.push_back(LLVM::GEPOp::create(
                            b, pointer, b.getI32Type(), base,
                            ValueRange(b.emit(slot).value)));
                      }
                      visit(indices, slots);
                    });
             return Scalars();
           });
  }

  void emitRow(const RowNest &nest, const Index &row, int64_t team,
               const Expr &member) {
    int64_t length = nest.getLength();
    int64_t lanes = nest.isContiguous() ? chooseLanes(spec, length) : 1;
    while (lanes > 1 && lanes * team > length)
      lanes /= 2;

    using Visit = function_ref<Scalars(ArrayRef<Index>, Scalars)>;
    auto sweep = [&](const Scalars &initial, Visit visit) {
      if (length == 0)
        return initial;
      return b.loop(
          b.emit(member), b.emit(length / lanes), team, initial,
          [&](Scalar counter, const Scalars &state) {
            Expr first = b.variable(length / lanes, counter.value) * lanes;
            SmallVector<Index> indices;
            for (int64_t lane = 0; lane < lanes; ++lane)
              indices.push_back(nest.getElement(b, row, first + lane));
            return visit(indices, state);
          });
    };
    auto foldRow = [&](const Scalars &identity, auto read, Combine combine) {
      Scalars own =
          sweep(identity, [&](ArrayRef<Index> indices, Scalars state) {
            for (const Index &index : indices)
              state = combine(state, read(index));
            return state;
          });
      if (team >= kWarp)
        own = combineWarp(own, combine);
      return team > kWarp ? combineBlock(own, member, combine) : own;
    };

    for (Operation *op : spec.rowOps)
      elements.enterRow(op, foldRow);
    if (!nest.storesRows())
      return b.when(b.isWithin(member, 1),
                    [&] { emitStores(elements, spec, nest.getReduced(row)); });
    sweep({}, [&](ArrayRef<Index> indices, Scalars none) {
      emitStores(elements, spec, indices);
      return none;
    });
  }

  /// The `x` of the lane whose number differs in the bits of `mask`. A shuffle
  /// moves 32 bits.
  Scalar exchange(Scalar x, int32_t mask) {
    Type type = x.getType(), i32 = b.getI32Type(), i64 = b.getI64Type();
    if (type.isF32() || type == i32)
      return x.with(
          gpu::ShuffleOp::create(b, x.value, mask, kWarp, gpu::ShuffleMode::XOR)
              .getShuffleResult());
    if (type.isF64()) {
      Scalar bits =
          exchange(x.with(arith::BitcastOp::create(b, i64, x.value)), mask);
      return x.with(arith::BitcastOp::create(b, type, bits.value));
    }
    auto exchangeWord = [&](Scalar word) {
      Scalar moved = exchange(convert(word, i32), mask);
      moved.isUnsigned = true;
      return x.with(convert(moved, type).value);
    };
    Scalar low = exchangeWord(x);
    if (type != i64)
      return low;
    Scalar half = x.like(32);
    return low | exchangeWord(x.apply<arith::ShRUIOp>(half))
                     .apply<arith::ShLIOp>(half);
  }

  Scalars combineWarp(Scalars state, Combine combine) {
    for (int32_t mask = kWarp / 2; mask > 0; mask /= 2) {
      Scalars other;
      for (Scalar part : state)
        other.push_back(exchange(part, mask));
      state = combine(state, other);
    }
    return state;
  }

  /// Every thread combines the warps' results, in the same order.
  Scalars combineBlock(const Scalars &own, const Expr &member,
                       Combine combine) {
    auto pointer = LLVM::LLVMPointerType::get(b.getContext(), kSharedSpace);
    Value partials = LLVM::AddressOfOp::create(b, pointer, kPartials);
    auto getSlot = [&](const Expr &warp, size_t part) -> Value {
      Value slot = b.emit(warp * 2 + static_cast<int64_t>(part)).value;
      return LLVM::GEPOp::create(b, pointer, b.getI64Type(), partials,
                                 ValueRange(slot));
    };
    auto loadWarp = [&](int64_t warp) {
      Scalars state;
      for (auto [i, part] : llvm::enumerate(own)) {
        Value stored = LLVM::LoadOp::create(b, getMemoryType(part.getType()),
                                            getSlot(warp, i), kSlotBytes);
        state.push_back(part.with(decode(b, stored, part.getType()).value));
      }
      return state;
    };

    IndexAlgebra::Division place = b.divide(member, kWarp);
    b.when(b.isWithin(place.remainder, 1), [&] {
      for (auto [i, part] : llvm::enumerate(own))
        LLVM::StoreOp::create(b, encode(part, part.getType()),
                              getSlot(place.quotient, i), kSlotBytes);
    });
    gpu::BarrierOp::create(b);
    Scalars state = loadWarp(0);
    for (int64_t warp = 1; warp < kBlock / kWarp; ++warp)
      state = combine(state, loadWarp(warp));
    // The next pass must not overwrite the slots while a warp still reads them.
    gpu::BarrierOp::create(b);
    return state;
  }

  const KernelSpec &spec;
  KernelBuilder b;
  Elements elements;
  rt::KernelStep step;
  StringRef family = "loop_";
};

} // namespace

Block *startCudaModule(ModuleOp module) {
  auto b = ImplicitLocOpBuilder::atBlockEnd(module.getLoc(), module.getBody());
  Block *body = gpu::GPUModuleOp::create(b, "kernels").getBody();
  b.setInsertionPointToEnd(body);
  LLVM::GlobalOp::create(
      b, LLVM::LLVMArrayType::get(b.getI64Type(), kPartialSlots),
      /*isConstant=*/false, LLVM::Linkage::Internal, kPartials, Attribute(),
      kSlotBytes, kSharedSpace);
  LLVM::GlobalOp::create(
      b, LLVM::LLVMArrayType::get(b.getI32Type(), kTileSide * kTilePitch),
      /*isConstant=*/false, LLVM::Linkage::Internal, kTile, Attribute(),
      kTileSlotBytes, kSharedSpace);
  return body;
}

EmittedKernel emitCudaKernel(const KernelSpec &spec, Storage &storage,
                             bool exact) {
  CudaKernel kernel(spec, storage, exact);
  // Below this, most of a tile's threads would have nothing to do.
  constexpr int64_t kShortestSide = 24;
  bool fitsTiles =
      spec.casts.empty() && rt::byteWidth(spec.out.type) <= kTileSlotBytes;
  if (!spec.rowOps.empty())
    kernel.emitRows();
  else if (std::optional<Crossing> axes =
               fitsTiles ? findCrossing(spec, storage, kShortestSide)
                         : std::nullopt)
    kernel.emitTiles(*axes);
  else
    kernel.emitLoop();
  return kernel.finish();
}

} // namespace amp::codegen
