// Runs a saved plan on a GPU, with no compiler in the program.
//
//   plan-runner MODEL.plan                      lists its inputs and outputs
//   plan-runner MODEL.plan INPUT... OUTPUT...   files of raw elements, in that
//   order

#include "amp/Runtime/Backend.h"
#include "amp/Runtime/PlanFiles.h"

#include <fstream>
#include <iomanip>
#include <iostream>

using namespace amp::rt;

static std::string describe(const Port &port) {
  return std::string(toString(port.type)) + " " + toString(port.dims);
}

static Expected<Tensor> readInput(const Port &port, const std::string &path) {
  Tensor tensor{port.type, port.dims, {}};
  tensor.data.resize(elementCount(port.dims) * byteWidth(port.type));
  std::ifstream file(path, std::ios::binary);
  file.read(reinterpret_cast<char *>(tensor.data.data()),
            std::ssize(tensor.data));
  if (!file || file.peek() != EOF)
    return Status::error("cannot read '" + path + "' as " + describe(port));
  return tensor;
}

static Status writeOutput(const Tensor &tensor, const std::string &path) {
  std::ofstream file(path, std::ios::binary);
  file.write(reinterpret_cast<const char *>(tensor.data.data()),
             std::ssize(tensor.data));
  file.close();
  return file ? Status() : Status::error("cannot write '" + path + "'");
}

static Status run(const std::string &folder, std::span<char *> files) {
  // A damaged plan, or one from a newer version, stops here.
  Expected<Plan> loaded = loadPlan(folder);
  AMP_TRY(loaded.status());
  auto plan = std::make_shared<const Plan>(std::move(*loaded));
  if (files.empty()) {
    for (const Port &port : plan->inputs)
      std::cout << "input " << std::quoted(port.name) << ": " << describe(port)
                << "\n";
    for (const Port &port : plan->outputs)
      std::cout << "output " << std::quoted(port.name) << ": " << describe(port)
                << "\n";
    return {};
  }
  if (files.size() != plan->inputs.size() + plan->outputs.size())
    return Status::error("give one file for each input and output");

  std::vector<Tensor> inputs;
  for (const Port &port : plan->inputs) {
    Expected<Tensor> input = readInput(port, files[inputs.size()]);
    AMP_TRY(input.status());
    inputs.push_back(std::move(*input));
  }

  Expected<std::unique_ptr<Backend>> gpu = createCudaBackend();
  AMP_TRY(gpu.status());
  Expected<std::unique_ptr<Executable>> ready = (*gpu)->load(plan);
  AMP_TRY(ready.status());
  Expected<std::vector<Tensor>> outputs = (*ready)->run(inputs);
  AMP_TRY(outputs.status());

  for (size_t i = 0; i < outputs->size(); ++i)
    AMP_TRY(writeOutput((*outputs)[i], files[inputs.size() + i]));
  return {};
}

int main(int argc, char **argv) {
  if (argc < 2) {
    std::cerr << "usage: plan-runner MODEL.plan [INPUT... OUTPUT...]\n";
    return 2;
  }
  Status status = run(argv[1], {argv + 2, argv + argc});
  if (!status.ok())
    std::cerr << "error: " << status.message() << "\n";
  return status.ok() ? 0 : 1;
}
