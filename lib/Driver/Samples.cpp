#include "Samples.h"

#include "amp/Analysis/NameMatching.h"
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
  for (const NamedTensor &array : arrays)
    if (dropFirstPort(array.name) == name)
      return &array.tensor;
  return nullptr;
}

std::vector<std::string> Sample::getNames() const {
  std::vector<std::string> names;
  names.reserve(arrays.size() + refusals.size());
  for (const NamedTensor &array : arrays)
    names.push_back(array.name);
  llvm::append_range(names, llvm::make_first_range(refusals));
  return names;
}

std::string Sample::getOriginOf(StringRef name) const {
  return paths.contains(name) ? paths.at(name) : origin;
}

std::string amp::describeShape(ArrayRef<int64_t> dims) {
  auto sizes = llvm::map_to_vector(
      dims, [](int64_t size) { return size < 0 ? "?" : std::to_string(size); });
  return sizes.empty() ? "scalar" : llvm::join(sizes, "x");
}

/// An empty `name` means an archive.
static rt::Expected<std::vector<NamedTensor>>
readArrays(const std::string &name, const std::string &path,
           Refusals &refusals) {
  if (name.empty())
    return readNpz(path, &refusals);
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
  Refusals refusals;
  auto arrays = readArrays(name, path, refusals);
  if (!arrays.ok()) {
    std::string message = arrays.status().message();
    StringRef cause = message;
    cause.consume_front("cannot read '" + path + "': ");
    return job.error(path) << "cannot read "
                           << (name.empty() ? "it" : "the array '" + name + "'")
                           << ": " << cause;
  }
  for (const auto &[other, cause] : refusals)
    sample.paths.try_emplace(other, path);
  sample.refusals.merge(refusals);
  for (NamedTensor &array : *arrays) {
    if (sample.find(array.name))
      return job.error(path) << "the input '" << array.name
                             << "' is given twice for one sample";
    sample.paths[array.name] = path;
    sample.arrays.push_back(std::move(array));
  }
  return success();
}

FailureOr<std::vector<SampleFile>>
amp::listSampleFiles(Job &job, const std::string &source) {
  std::error_code problem;
  std::string name, path = source;
  if (!fs::exists(source, problem) && StringRef(source).contains('='))
    std::tie(name, path) = StringRef(source).rsplit('=');
  std::vector<fs::path> paths = {path};
  if (fs::is_directory(path, problem)) {
    paths.clear();
    for (fs::directory_iterator entry(path, problem), end; entry != end;
         entry.increment(problem)) {
      fs::path extension = entry->path().extension();
      // Some systems leave a hidden file of metadata beside each real one.
      if ((extension == ".npy" || (extension == ".npz" && name.empty())) &&
          !entry->path().filename().string().starts_with("._"))
        paths.push_back(entry->path());
    }
    if (problem)
      return job.error(path) << "cannot read it: " << problem.message();
    if (paths.empty())
      return job.error(path) << "the folder has no .npy"
                             << (name.empty() ? " or .npz" : "") << " file";
    llvm::sort(paths);
  }
  std::vector<SampleFile> files;
  for (const fs::path &file : paths) {
    bool byPath = name.empty() && file.extension() == ".npy";
    files.push_back({byPath ? file.stem().string() : name, file, byPath});
  }
  return files;
}

FailureOr<Sample> amp::readSampleFiles(Job &job, ArrayRef<SampleFile> files) {
  Sample sample;
  for (const SampleFile &file : files) {
    if (failed(readFile(job, file.name, file.path, sample)))
      return failure();
    sample.origin += (sample.origin.empty() ? "" : ", ") + file.path;
  }
  return sample;
}

FailureOr<Sample> amp::readSample(Job &job, ArrayRef<std::string> sources) {
  Sample sample{llvm::join(sources, ", ")};
  for (const std::string &source : sources) {
    FailureOr<std::vector<SampleFile>> files = listSampleFiles(job, source);
    if (failed(files))
      return failure();
    for (const SampleFile &file : *files)
      if (failed(readFile(job, file.name, file.path, sample)))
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
    auto axis = normalizeAxis(gather.getAxis(), table.getRank());
    if (!axis || !sample.find(name))
      continue;
    int64_t size = table.getDimSize(*axis);
    rt::Tensor indices = rt::convert(*sample.find(name), rt::DType::I64);
    for (size_t at = 0; at < indices.data.size(); at += sizeof(int64_t))
      if (int64_t index = llvm::support::endian::read64le(&indices.data[at]);
          index < -size || index >= size)
        return job.error(sample.getOriginOf(name))
               << "the input '" << name << "' holds the index " << index
               << ", but " << describe(gather) << " has only " << size
               << " entries to pick from";
  }
  return success();
}

Sample amp::makeRandomSample(ArrayRef<rt::Port> inputs, unsigned seed) {
  Sample sample{"random"};
  std::mt19937 engine(seed);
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

FailureOr<rt::Tensor> amp::convertInput(Job &job, const Sample &sample,
                                        StringRef name, rt::DType type) {
  const rt::Tensor &given = *sample.find(name);
  rt::Tensor converted = rt::convert(given, type);
  if (rt::isFloat(type)
          ? !rt::isFloat(given.type)
          : rt::isFloat(given.type) ||
                rt::convert(converted, given.type).data != given.data)
    return job.error(sample.getOriginOf(name))
           << "the input '" << name << "' must be "
           << StringRef(rt::toString(type)) << ", but is "
           << StringRef(rt::toString(given.type));
  return converted;
}

LogicalResult amp::reportMissing(Job &job, const Sample &sample,
                                 StringRef name) {
  if (auto refusal = sample.refusals.find(name);
      refusal != sample.refusals.end())
    return job.error(sample.getOriginOf(name))
           << "cannot read the array '" << name << "': " << refusal->second;
  std::vector<std::string> names = sample.getNames();
  return job.error(sample.origin)
         << "the input '" << name << "' is missing; "
         << (names.empty() ? "there are no arrays" : "the arrays are: ")
         << llvm::join(names, ", ");
}

void amp::warnOfUnused(Job &job, const Sample &sample, StringRef name) {
  emitWarning(locateFile(job.context, sample.getOriginOf(name)))
      << "the model has no input '" << name << "', so that array is not used";
}

FailureOr<std::vector<rt::Tensor>>
amp::bindSample(Job &job, const Sample &sample, ArrayRef<rt::Port> inputs) {
  std::vector<rt::Tensor> tensors;
  for (const rt::Port &input : inputs) {
    const rt::Tensor *given = sample.find(input.name);
    if (!given)
      return reportMissing(job, sample, input.name);
    if (given->dims != input.dims)
      return job.error(sample.getOriginOf(input.name))
             << "the input '" << input.name << "' must be "
             << rt::toString(input.dims) << ", but is "
             << rt::toString(given->dims);
    FailureOr<rt::Tensor> tensor =
        convertInput(job, sample, input.name, input.type);
    if (failed(tensor))
      return failure();
    tensors.push_back(std::move(*tensor));
  }
  for (const std::string &name : sample.getNames())
    if (llvm::none_of(inputs, [&](const rt::Port &input) {
          return input.name == name || input.name == dropFirstPort(name);
        }))
      warnOfUnused(job, sample, name);
  return tensors;
}
