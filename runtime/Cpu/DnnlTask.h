// What matmuls and convolutions share: a oneDNN primitive, and the copies that
// bring a plan's arrays to it and back.
#pragma once

#include "Cpu/Rows.h"
#include "Cpu/Task.h"
#include "amp/Runtime/Threads.h"

#include <oneapi/dnnl/dnnl.hpp>

namespace amp::rt::cpu {

const dnnl::engine &dnnlEngine();
dnnl::memory::data_type toDnnl(DType type);

/// Post-ops for activation(sum + residualScale * residual), where the residual
/// is found in the destination.
dnnl::primitive_attr makeAttributes(std::optional<float> residualScale,
                                    Activation activation);

/// Whether oneDNN found more than its scalar reference loops. It has nothing
/// else for a low type that the processor lacks, or for some strides.
bool isOptimised(const dnnl::primitive_desc &primitive);

/// An array of the plan, and the form in which oneDNN is to see it.
struct DnnlOperand {
  const View *view;
  Rows stored;
  /// `stored` itself, or a packed copy of it.
  Rows staged;
  /// Describes `staged`.
  dnnl::memory::desc desc;
};

/// An operand that is one packed run, seen in `type`.
DnnlOperand packedOperand(const View &view, DType type, const Dims &dims,
                          dnnl::memory::format_tag format);

class DnnlTask final : public Task {
public:
  DnnlTask(const dnnl::primitive_desc &description, HostMemory &memory);

  /// Binds an argument such as DNNL_ARG_SRC, reordering it if the primitive
  /// chose its own layout. A constant is prepared here, once.
  void bindInput(int argument, const DnnlOperand &operand);
  /// Binds the destination, and the residual if there is one.
  void bindOutput(const DnnlOperand &out, const View *residual,
                  const Rows &residualRows);
  void bindWeightScale(float scale);
  /// Runs for this many packed sources, residuals and destinations, each of
  /// which follows the last. The other arguments must be constants.
  void repeat(int64_t count) { repeats = count; }

  int64_t workspaceBytes() const override { return reserved; }
  void run(std::byte *workspace) override;

private:
  /// Copies between the plan's memory and an array that oneDNN sees.
  struct Copy {
    Rows stored;
    std::byte *address;
    Rows staged;
    dnnl::memory array;
  };
  struct Reorder {
    dnnl::reorder primitive;
    dnnl::memory from, to;
  };

  /// An array in the workspace, whose address is known only in `run`.
  dnnl::memory temporary(const dnnl::memory::desc &desc);
  dnnl::memory prepareConstant(const DnnlOperand &operand,
                               const dnnl::memory::desc &wanted);

  HostMemory &memory;
  dnnl::primitive_desc description;
  dnnl::primitive primitive;
  dnnl::stream stream;
  std::unordered_map<int, dnnl::memory> arguments;
  std::vector<std::pair<dnnl::memory, int64_t>> temporaries;
  int64_t reserved = 0, repeats = 1;
  /// Arrays that oneDNN sees where they lie.
  std::vector<std::pair<dnnl::memory, std::byte *>> direct;
  std::vector<Copy> copiesIn;
  std::vector<Reorder> reorders;
  std::optional<Copy> copyOut;
};

} // namespace amp::rt::cpu
