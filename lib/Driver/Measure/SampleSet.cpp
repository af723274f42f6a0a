#include "Measure/SampleSet.h"

#include "amp/Analysis/NameMatching.h"
#include "amp/Analysis/ShapeErrorMark.h"
#include "amp/Codegen/SpanKernel.h"
#include "amp/Dialect/Constants.h"
#include "amp/Dialect/Names.h"
#include "amp/Dialect/Ops.h"
#include "llvm/ADT/MapVector.h"

#include <set>

using namespace mlir;
using namespace amp;
using namespace amp::measure;

static constexpr size_t kRandomSamples = 4;
/// The size of a random input's dynamic axis, but for the first of several, or
/// the nearest that the model takes.
static constexpr int64_t kRandomSize = 64;

SampleSet::SampleSet(Job &job, func::FuncOp function) : job(&job) {
  for (auto [index, type] : llvm::enumerate(function.getArgumentTypes()))
    inputs.push_back({getInputName(function, index), dyn_cast<TensorType>(type),
                      job.declaredInputs.lookup_or(index, type),
                      function.getArgAttr(index, kDefaultAttr) != nullptr});
}

/// Each archive is a sample. The nth array of each name makes the nth sample,
/// and an array that is given once serves them all. Arrays that do not cover
/// the `required` inputs complete the archives instead.
static FailureOr<std::vector<std::vector<SampleFile>>>
groupFiles(Job &job, ArrayRef<SampleFile> files,
           ArrayRef<std::string> required) {
  std::vector<std::vector<SampleFile>> samples;
  llvm::MapVector<StringRef, SmallVector<SampleFile, 1>> arrays;
  for (const SampleFile &file : files)
    if (file.name.empty())
      samples.push_back({file});
    else
      arrays[file.name].push_back(file);
  if (arrays.empty())
    return samples;

  size_t first = 0;
  if (samples.empty() || llvm::all_of(required, [&](StringRef name) {
        return arrays.contains(name);
      })) {
    first = samples.size();
    for (auto &[name, given] : arrays)
      samples.resize(std::max(samples.size(), first + given.size()));
  }
  size_t count = samples.size() - first;
  for (auto &[name, given] : arrays) {
    if (given.size() != 1 && given.size() != count)
      return job.error(given.back().path)
             << "the input '" << name << "' is given " << given.size()
             << " times for " << count
             << " samples; give it once, or once for each";
    for (size_t i = 0; i < count; ++i)
      samples[first + i].push_back(given[i % given.size()]);
  }
  return samples;
}

/// Runtimes are lenient with empty tensors, and so is the interpreter, which
/// checks each op as it comes to it.
static LogicalResult checkSampleShapes(const Sample &sample,
                                       func::FuncOp function) {
  SmallVector<Type> types;
  for (auto [index, type] : llvm::enumerate(function.getArgumentTypes())) {
    const rt::Tensor *array = sample.find(getInputName(function, index));
    if (array && llvm::is_contained(array->dims, 0))
      return success();
    types.push_back(array ? cast<TensorType>(type).clone(array->dims) : Type());
  }
  return checkShapesFor(function, types);
}

FailureOr<SampleSet> SampleSet::open(Job &job, func::FuncOp function,
                                     ArrayRef<std::string> sources) {
  SampleSet set(job, function);
  SmallVector<std::string> names, required;
  for (auto [input, argument] : zip(set.inputs, function.getArguments())) {
    if (!input.type || !isPlainElement(input.type.getElementType()))
      return job.error() << "samples are arrays of numbers, but "
                         << describeSource(argument) << " is "
                         << argument.getType();
    names.push_back(input.name);
    if (!input.hasDefault)
      required.push_back(input.name);
  }

  std::vector<SampleFile> files;
  for (const std::string &source : sources) {
    if (source == "random")
      continue;
    FailureOr<std::vector<SampleFile>> listed = listSampleFiles(job, source);
    if (failed(listed))
      return failure();
    llvm::append_range(files, *listed);
  }
  // Where there is one input, an array's file may be called anything.
  for (SampleFile &file : files)
    if (file.isNamedByPath && required.size() == 1 &&
        !llvm::is_contained(names, file.name) &&
        llvm::none_of(files, [&](const SampleFile &other) {
          return other.name.empty() ||
                 std::filesystem::path(other.path).stem() == required.front();
        }))
      file.name = required.front();
  auto grouped = groupFiles(job, files, required);
  if (failed(grouped))
    return failure();
  set.samples = std::move(*grouped);
  if (llvm::is_contained(sources, "random")) {
    set.samples.resize(set.size() + kRandomSamples);
    for (auto [input, type] :
         zip(set.inputs, chooseInputTypes(function, kRandomSize)))
      input.random = dyn_cast<RankedTensorType>(type);
  }

  std::set<std::string> known(names.begin(), names.end());
  std::set<std::vector<rt::Dims>> checked;
  for (size_t index = 0; index < set.size(); ++index) {
    FailureOr<Sample> sample = set.load(index);
    if (failed(sample))
      return failure();
    bool fits = true;
    for (unsigned i = 0; i < names.size(); ++i)
      fits &= succeeded(set.bind(i, *sample));
    if (!fits || failed(checkIndices(job, *sample, function)))
      return failure();
    auto shapes = llvm::map_to_vector<0>(names, [&](const std::string &name) {
      return sample->find(name) ? sample->find(name)->dims : rt::Dims();
    });
    if (checked.emplace(shapes.begin(), shapes.end()).second &&
        failed(checkSampleShapes(*sample, function)))
      return job.error(set.samples[index].empty() ? "" : sample->origin)
             << "the model cannot run on "
             << (set.samples[index].empty()
                     ? "random samples of this shape; give --input-shape"
                     : "this sample");
    for (const std::string &name : sample->getNames())
      if (!known.contains(dropFirstPort(name).str()) &&
          known.insert(name).second)
        warnOfUnused(job, *sample, name);
  }
  return set;
}

bool SampleSet::isSynthetic() const { return samples.back().empty(); }

std::string SampleSet::getOrigin(size_t index) const {
  auto paths = llvm::map_to_vector(
      samples[index], [](const SampleFile &file) { return file.path; });
  return paths.empty() ? "random" : llvm::join(paths, ", ");
}

std::string SampleSet::describe() const {
  std::string text =
      llvm::formatv("{0} sample{1}", size(), size() > 1 ? "s" : "");
  if (samples.front().empty())
    return text + " (synthetic: seeded random numbers)";
  if (isSynthetic())
    text += llvm::formatv(" ({0} of them synthetic)", kRandomSamples);
  return text;
}

FailureOr<Sample> SampleSet::makeRandom(size_t seed) const {
  std::vector<rt::Port> ports;
  for (const Input &input : inputs) {
    if (input.hasDefault)
      continue;
    if (!input.random)
      return job->error() << "random samples need the shape of the input '"
                          << input.name << "'; give --input-shape "
                          << input.name << "=SHAPE";
    rt::Port &port = ports.emplace_back();
    Type element = input.type.getElementType();
    port.name = input.name;
    port.type = isLow(element) ? rt::DType::F32 : codegen::toDType(element);
    llvm::append_range(port.dims, input.random.getShape());
  }
  return makeRandomSample(ports, seed);
}

FailureOr<Sample> SampleSet::load(size_t index) const {
  return samples[index].empty() ? makeRandom(size() - 1 - index)
                                : readSampleFiles(*job, samples[index]);
}

FailureOr<TensorRef> SampleSet::bind(unsigned argument,
                                     const Sample &sample) const {
  const auto &[name, type, declared, hasDefault, random] = inputs[argument];
  const rt::Tensor *given = sample.find(name);
  if (!given && hasDefault && !sample.refusals.contains(name))
    return TensorRef();
  if (!given)
    return reportMissing(*job, sample, name);
  auto error = [&] {
    return job->error(sample.getOriginOf(name))
           << "the input '" << name << "' ";
  };
  if (auto ranked = dyn_cast<RankedTensorType>(declared);
      ranked && failed(verifyCompatibleShape(ranked.getShape(), given->dims)))
    return markAsShapeError(error())
           << "must be " << describeShape(ranked.getShape()) << ", but is "
           << describeShape(given->dims);

  Type element = type.getElementType();
  FailureOr<rt::Tensor> held =
      convertInput(*job, sample, name, codegen::toDType(element));
  if (failed(held))
    return failure();
  if (rt::isFloat(held->type)) {
    rt::Tensor wide = rt::convert(*given, rt::DType::F64);
    std::span values(reinterpret_cast<const double *>(wide.data.data()),
                     wide.data.size() / sizeof(double));
    rt::Tensor stored = rt::convert(*held, rt::DType::F64);
    const auto *rounded = reinterpret_cast<const double *>(stored.data.data());
    for (auto [at, value] : llvm::enumerate(values)) {
      if (std::isnan(value))
        return error() << "holds NaN, first at element " << at;
      // Infinities themselves are how some masks are written.
      if (std::isinf(rounded[at]) && !std::isinf(value))
        return error() << llvm::formatv("holds {0:e2}, which overflows its "
                                        "type, {1}",
                                        value, element)
                              .str();
    }
  }
  return std::make_shared<const rt::Tensor>(
      isLow(element) ? rt::convert(*given, rt::DType::F32) : std::move(*held));
}

FailureOr<std::vector<TensorRef>> SampleSet::read(size_t index) const {
  FailureOr<Sample> sample = load(index);
  if (failed(sample))
    return failure();
  std::vector<TensorRef> tensors;
  for (unsigned i = 0; i < inputs.size(); ++i) {
    FailureOr<TensorRef> tensor = bind(i, *sample);
    if (failed(tensor))
      return failure();
    tensors.push_back(std::move(*tensor));
  }
  return tensors;
}
