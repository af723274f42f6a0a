#include "Samples.h"

#include "amp/Dialect/Geometry.h"
#include "amp/Dialect/Names.h"
#include "amp/Dialect/Ops.h"
#include "llvm/Support/Endian.h"

#include <random>

using namespace mlir;
using namespace amp;
namespace fs = std::filesystem;

const rt::Tensor *Sample::find(StringRef name) const {
  for (const NamedTensor &array : arrays)
    if (array.name == name)
      return &array.tensor;
  return nullptr;
}

/// An empty `name` means an archive.
static rt::Expected<std::vector<NamedTensor>>
readArrays(const std::string &name, const std::string &path) {
  if (name.empty())
    return readNpz(path);
  rt::Expected<rt::Tensor> array = readNpy(path);
  if (!array.ok())
    return array.status();
  std::vector<NamedTensor> arrays;
  arrays.push_back({name, std::move(*array)});
  return arrays;
}

static LogicalResult readFile(Job &job, const std::string &name,
                              const std::string &path, Sample &sample) {
  if (failed(job.requireInput(path)))
    return failure();
  auto arrays = readArrays(name, path);
  if (!arrays.ok()) {
    std::string message = arrays.status().message();
    StringRef cause = message;
    cause.consume_front(path + ": ");
    return job.error(path) << cause;
  }
  for (NamedTensor &array : *arrays) {
    if (sample.find(array.name))
      return job.error(path) << "the input '" << array.name
                             << "' is given twice; amp-run takes one sample";
    sample.arrays.push_back(std::move(array));
  }
  return success();
}

FailureOr<Sample> amp::readSample(Job &job, ArrayRef<std::string> sources) {
  Sample sample{llvm::join(sources, ", ")};
  for (const std::string &source : sources) {
    std::error_code problem;
    std::vector<fs::path> files = {source};
    std::string name;
    if (fs::is_directory(source, problem)) {
      files.clear();
      for (fs::directory_iterator entry(source, problem), end; entry != end;
           entry.increment(problem))
        if (entry->path().extension() == ".npy" ||
            entry->path().extension() == ".npz")
          files.push_back(entry->path());
      llvm::sort(files);
      if (files.empty())
        return job.error(source) << "the folder has no .npy or .npz file";
    } else if (!fs::exists(source, problem) &&
               StringRef(source).contains('=')) {
      auto [left, right] = StringRef(source).rsplit('=');
      name = left;
      files = {right.str()};
    }
    for (const fs::path &file : files)
      if (failed(readFile(job,
                          name.empty() && file.extension() == ".npy"
                              ? file.stem().string()
                              : name,
                          file, sample)))
        return failure();
  }
  return sample;
}

LogicalResult amp::checkIndices(Job &job, const Sample &sample,
                                func::FuncOp function) {
  for (GatherOp gather : function.getOps<GatherOp>()) {
    Value source = gather.getIndices();
    while (isa_and_present<ReshapeOp, FlattenOp, SqueezeOp, UnsqueezeOp,
                           IdentityOp>(source.getDefiningOp()))
      source = source.getDefiningOp()->getOperand(0);
    auto input = dyn_cast<BlockArgument>(source);
    auto table = dyn_cast<RankedTensorType>(gather.getInput().getType());
    if (!input || !table || !table.hasStaticShape())
      continue;
    std::string name = getInputName(function, input.getArgNumber());
    int64_t size =
        table.getDimSize(*normalizeAxis(gather.getAxis(), table.getRank()));
    rt::Tensor indices = rt::convert(*sample.find(name), rt::DType::I64);
    for (size_t at = 0; at < indices.data.size(); at += sizeof(int64_t))
      if (int64_t index = llvm::support::endian::read64le(&indices.data[at]);
          index < -size || index >= size)
        return job.error(sample.origin)
               << "the input '" << name << "' holds the index " << index
               << ", but " << describe(gather) << " has only " << size
               << " entries to pick from";
  }
  return success();
}

Sample amp::makeRandomSample(ArrayRef<rt::Port> inputs) {
  Sample sample{"random"};
  std::mt19937 engine(0);
  std::normal_distribution<float> normal;
  for (const rt::Port &input : inputs) {
    std::vector<float> values(rt::elementCount(input.dims));
    for (float &value : values)
      value = rt::isFloat(input.type) ? normal(engine)
                                      : static_cast<float>(engine() % 2);
    auto bytes = std::as_bytes(std::span(values));
    sample.arrays.push_back(
        {input.name,
         rt::convert({rt::DType::F32, input.dims, {bytes.begin(), bytes.end()}},
                     input.type)});
  }
  return sample;
}

FailureOr<std::vector<rt::Tensor>>
amp::bindSample(Job &job, const Sample &sample, ArrayRef<rt::Port> inputs) {
  std::vector<rt::Tensor> tensors;
  for (const rt::Port &input : inputs) {
    auto error = [&] {
      return job.error(sample.origin) << "the input '" << input.name << "' ";
    };
    const rt::Tensor *given = sample.find(input.name);
    if (!given)
      return error() << "is missing";
    if (given->dims != input.dims)
      return error() << "must be " << rt::toString(input.dims) << ", but is "
                     << rt::toString(given->dims);
    // Floats may round, but nothing else may change on the way.
    tensors.push_back(rt::convert(*given, input.type));
    if (rt::isFloat(input.type)
            ? !rt::isFloat(given->type)
            : rt::isFloat(given->type) ||
                  rt::convert(tensors.back(), given->type).data != given->data)
      return error() << "must be " << StringRef(rt::toString(input.type))
                     << ", but is " << StringRef(rt::toString(given->type));
  }
  for (const NamedTensor &array : sample.arrays)
    if (llvm::none_of(inputs, [&](const rt::Port &input) {
          return input.name == array.name;
        }))
      emitWarning(locateFile(job.context, sample.origin))
          << "the model has no input '" << array.name
          << "', so that array is not used";
  return tensors;
}
