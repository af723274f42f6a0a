// Turns a function's calls and groups into steps over buffers.
#pragma once

#include "Graph/Layouts.h"
#include "Kernels/Kernel.h"

namespace amp::codegen {

/// A plan that lacks only its compiled kernels, and the module that has them.
struct Draft {
  rt::Plan plan;
  KernelModule kernels;
};
/// compilePlan, up to the compiling of kernels.
mlir::FailureOr<Draft> draftPlan(mlir::func::FuncOp function,
                                 const CodegenOptions &options);

/// compilePlan without its checks and without `simplify`, for a part of a
/// function that has passed them.
mlir::FailureOr<rt::Plan> compileAsWritten(mlir::func::FuncOp function,
                                           const CodegenOptions &options);

class PlanBuilder {
public:
  explicit PlanBuilder(Draft &draft)
      : plan(draft.plan), kernels(draft.kernels), storage(plan.buffers) {}

  /// Adds the ports, the buffers and the steps. Slots have no offsets yet.
  void build(mlir::func::FuncOp function);

  /// Where a stored value lies.
  rt::View getView(Value value);
  /// The same after broadcasting it to `shape`.
  rt::View getBroadcastView(Value value, Shape shape);
  /// The value, broadcast to `shape`, packed in `layout` and aligned as the
  /// libraries like it. It is copied if it does not lie so already.
  rt::View getPacked(Value value, Shape shape, Layout layout);
  rt::View getPacked(Value value, Layout layout) {
    return getPacked(value, getShape(value), layout);
  }
  /// A low constant, as a vector of f32.
  rt::View getWidened(Value constant);
  /// A slot for a value that the next step writes.
  rt::View allocate(Value value, Layout layout);

private:
  void addGroup(const Group &group);
  /// Where an operand of a concat lies in its result.
  rt::View findPlace(mlir::OpOperand &part, rt::View whole);
  /// Has a library call write its result where a concat wants it, if it can.
  std::optional<rt::View> placeInConcat(Value part, Layout layout);
  /// The casts of a value that would each be a kernel of their own.
  SmallVector<Value> findLoneCasts(Value value);
  void addKernel(const Group &group, Value value, const rt::View &out,
                 ArrayRef<Value> casts = {});
  rt::View copy(Value value, Shape shape, Layout layout);

  rt::Plan &plan;
  KernelModule &kernels;
  Storage storage;
  Partition partition;
  llvm::DenseMap<Value, Layout> layouts;
  /// The concats that have a slot already, and the parts that lie in one.
  llvm::DenseMap<Value, rt::View> concats;
  llvm::DenseMap<Value, Operation *> placed;
  /// Where each part of a concat starts along its axis.
  llvm::DenseMap<Operation *, std::vector<int64_t>> partStarts;
  /// What `copy` has made of each value.
  llvm::DenseMap<Value, std::vector<rt::View>> copies;
};

/// These may add the steps that bring operands into a form that libraries take.
rt::MatmulStep makeMatmulStep(PlanBuilder &builder, const LibraryCall &call);
rt::ConvStep makeConvStep(PlanBuilder &builder, const LibraryCall &call);
rt::AttentionStep makeAttentionStep(PlanBuilder &builder,
                                    const LibraryCall &call);

/// The bytes of a view's distinct elements.
int64_t countBytes(const rt::View &view);
/// Sets a library step's bytes and FLOPs.
void countLibraryWork(rt::Step &step);
/// Adds what a kernel reads and computes on the way to `value`. An op counts
/// one FLOP for each element, or for each that it folds in.
void countKernelWork(rt::Step &step, const Group &group, Value value,
                     Storage &storage);

/// Drops the buffers that nothing uses, and gives each slot its place.
void planArena(rt::Plan &plan);

} // namespace amp::codegen
