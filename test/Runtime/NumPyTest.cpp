#include "amp/Formats/NumPy.h"

#include "Support/Testing.h"

#include <zip.h>

namespace amp::rt::test {
namespace {

using namespace std::string_literals;

std::string npy(const std::string &header, const std::string &data,
                char version = 1) {
  std::string length(version == 1 ? 2 : 4, '\0');
  length[0] = static_cast<char>(header.size());
  return "\x93NUMPY"s + version + '\0' + length + header + data;
}

std::string header(const std::string &type, const std::string &shape,
                   const std::string &fortran = "False") {
  return "{'descr': '" + type + "', 'fortran_order': " + fortran +
         ", 'shape': " + shape + ", }  \n";
}

std::string bytesOf(const Tensor &tensor) {
  return {reinterpret_cast<const char *>(tensor.data.data()),
          tensor.data.size()};
}

Tensor tensorOf(DType type, const Dims &dims, const std::string &data) {
  auto bytes = std::as_bytes(std::span(data));
  return {type, dims, {bytes.begin(), bytes.end()}};
}

class NumPy : public testing::Test {
protected:
  Expected<Tensor> read(const std::string &contents) {
    writeBytes(path, contents);
    return readNpy(path);
  }

  void expectArray(const std::string &contents, DType type, const Dims &dims,
                   const std::string &data) {
    Expected<Tensor> tensor = read(contents);
    ASSERT_THAT(tensor.status(), succeeds());
    EXPECT_EQ(tensor->type, type);
    EXPECT_EQ(tensor->dims, dims);
    EXPECT_TRUE(bytesOf(*tensor) == data);
  }

  void expectRefusal(const std::string &contents, const std::string &cause) {
    EXPECT_THAT(read(contents).status(), failsWith(path.string(), cause));
  }

  /// An archive whose only entry is x.npy.
  void writeZip(const std::string &contents, int method) {
    zip_t *archive = zip_open(path.c_str(), ZIP_CREATE | ZIP_TRUNCATE, nullptr);
    zip_file_add(
        archive, "x.npy",
        zip_source_buffer(archive, contents.data(), contents.size(), 0), 0);
    zip_set_file_compression(archive, 0, method, 0);
    ASSERT_EQ(zip_close(archive), 0);
  }

  TemporaryFolder folder;
  std::filesystem::path path = folder.path / "array";
};

TEST_F(NumPy, ReadsEveryPlainType) {
  for (auto [code, type] : {std::pair("|b1", DType::Bool),
                            {"|i1", DType::I8},
                            {"|u1", DType::U8},
                            {"<i2", DType::I16},
                            {"<u2", DType::U16},
                            {"<i4", DType::I32},
                            {"<u4", DType::U32},
                            {"<i8", DType::I64},
                            {"<u8", DType::U64},
                            {"<f2", DType::F16},
                            {"<f4", DType::F32},
                            {"<f8", DType::F64}}) {
    std::string data(size_t{3} * (code[2] - '0'), '\1');
    expectArray(npy(header(code, "(3,)"), data), type, {3}, data);
  }
}

TEST_F(NumPy, ReadsScalarsAndEmptyArrays) {
  expectArray(npy(header("<i2", "()"), "ab"), DType::I16, {}, "ab");
  expectArray(npy(header("<f4", "(2, 0)", "True"), ""), DType::F32, {2, 0}, "");
}

TEST_F(NumPy, SwapsBigEndianElements) {
  expectArray(npy(header(">i4", "(2,)"), "abcdefgh"), DType::I32, {2},
              "dcbahgfe");
}

TEST_F(NumPy, TransposesFortranOrder) {
  expectArray(npy(header("|u1", "(2, 3, 2)", "True"), "abcdefghijkl"),
              DType::U8, {2, 3, 2}, "agciekbhdjfl");
}

TEST_F(NumPy, MakesBoolsZeroOrOne) {
  expectArray(npy(header("|b1", "(2,)"), "\0\xff"s), DType::Bool, {2}, "\0\1"s);
}

TEST_F(NumPy, ReadsOtherWritersHeaders) {
  for (char version : {'\1', '\2', '\3'})
    expectArray(npy(R"({"shape":(1L,2L),"fortran_order":False,"descr":"u1"})",
                    "ab", version),
                DType::U8, {1, 2}, "ab");
}

TEST_F(NumPy, RefusesWhatIsNotNumbers) {
  expectRefusal(npy(header("|O", "(1,)"), "pickle"), "pickled Python objects");
  expectRefusal(npy(header("<U3", "(1,)"), ""), "'<U3' is not supported");
  expectRefusal(npy(header("<c8", "(1,)"), ""), "'<c8' is not supported");
  expectRefusal(npy("{'descr': [('a', '<f4')]}", ""), "structured array");
}

TEST_F(NumPy, RefusesOtherFiles) {
  EXPECT_THAT(readNpy(path).status(), failsWith(path.string(), "No such file"));
  EXPECT_THAT(readNpy(folder.path).status(), failsWith("Is a directory"));
  expectRefusal("", "it is empty");
  expectRefusal("1.0,2.0,3.0\n", "not a .npy file");
  expectRefusal("PK\3\4", "it is a .npz archive");
  expectRefusal(npy(header("<f4", "()"), "abcd", 9), "version 9");
  expectRefusal(npy(header("<i2", "(1,)"), "abc"), "more data");
  for (const std::string &text :
       {"{'descr': '<f4'}"s, "{'descr"s, header("<f4", "(-1,)"),
        header("<f4", "(1 2)"), header("<f4", "(99999999999999999999,)"),
        header("<f4", "()", "1")})
    expectRefusal(npy(text, ""), "malformed");
}

TEST_F(NumPy, RefusesEveryTruncation) {
  std::string whole = npy(header("<i2", "(2,)"), "abcd");
  for (size_t size = 6; size < whole.size(); ++size)
    expectRefusal(whole.substr(0, size), "truncated");
}

TEST_F(NumPy, DoesNotAllocateWhatAHeaderClaims) {
  std::string petabyte = npy(header("<f4", "(281474976710656,)"), "abcd");
  expectRefusal(petabyte, "only 4 are there");
  writeZip(petabyte, ZIP_CM_DEFLATE);
  EXPECT_THAT(readNpz(path).status(),
              failsWith("array 'x'", "only 4 are there"));
  expectRefusal(npy(header("<f4", "(4294967296, 4294967296)"), ""),
                "impossibly large");
}

TEST_F(NumPy, ReadsStoredAndDeflatedArchives) {
  // Long enough to arrive in several pieces.
  std::string data(3000000, '\0');
  for (size_t i = 0; i < data.size(); ++i)
    data[i] = static_cast<char>(i % 251);
  for (int method : {ZIP_CM_STORE, ZIP_CM_DEFLATE}) {
    writeZip(npy(header("|u1", "(3000000,)"), data), method);
    Expected<std::vector<NamedTensor>> arrays = readNpz(path);
    ASSERT_THAT(arrays.status(), succeeds());
    ASSERT_EQ(arrays->size(), 1U);
    EXPECT_EQ(arrays->front().name, "x");
    EXPECT_TRUE(bytesOf(arrays->front().tensor) == data);
  }
}

TEST_F(NumPy, RefusesDamagedArchives) {
  EXPECT_THAT(readNpz(path).status(), failsWith(path.string(), "No such file"));
  std::string array = npy(header("|u1", "(6,)"), "values");
  writeZip(array, ZIP_CM_STORE);
  std::string whole = readBytes(path), flipped = whole;
  flipped[whole.find("values")] ^= 1;
  for (const auto &[contents, cause] :
       {std::pair(flipped, "CRC error"),
        {whole.substr(0, whole.size() / 2), "truncated"},
        {"", "it is empty"},
        {"some text", "not a .npz archive"},
        {array, "it is a .npy file"}}) {
    writeBytes(path, contents);
    EXPECT_THAT(readNpz(path).status(), failsWith(path.string(), cause));
  }
}

TEST_F(NumPy, WritesWhatItReads) {
  std::vector<NamedTensor> arrays = {
      {"z/é:0", tensorOf(DType::I16, {1, 2}, "abcd")},
      {"scalar.npy", tensorOf(DType::Bool, {}, "\1")},
      {"empty", tensorOf(DType::F64, {0}, "")},
      {"brain", tensorOf(DType::BF16, {1}, "\xc0\x3f")}};
  writeBytes(path, "an older file");
  ASSERT_THAT(writeNpz(path, arrays), succeeds());
  EXPECT_THAT(readBytes(path),
              testing::HasSubstr(
                  "{'descr': '<i2', 'fortran_order': False, 'shape': (1,2,)}"));

  arrays.back().tensor = tensorOf(DType::F32, {1}, "\0\0\xc0\x3f"s);
  Expected<std::vector<NamedTensor>> loaded = readNpz(path);
  ASSERT_THAT(loaded.status(), succeeds());
  ASSERT_EQ(loaded->size(), arrays.size());
  for (size_t i = 0; i < arrays.size(); ++i) {
    const auto &[name, tensor] = (*loaded)[i];
    EXPECT_EQ(name, arrays[i].name);
    EXPECT_EQ(tensor.type, arrays[i].tensor.type);
    EXPECT_EQ(tensor.dims, arrays[i].tensor.dims);
    EXPECT_EQ(tensor.data, arrays[i].tensor.data);
  }
}

TEST_F(NumPy, WritesAnArchiveOfNoArrays) {
  ASSERT_THAT(writeNpz(path, {}), succeeds());
  Expected<std::vector<NamedTensor>> loaded = readNpz(path);
  ASSERT_THAT(loaded.status(), succeeds());
  EXPECT_TRUE(loaded->empty());
}

TEST_F(NumPy, WritingFailsWithItsCause) {
  std::vector<NamedTensor> arrays = {{"x", tensorOf(DType::U8, {1}, "a")}};
  EXPECT_THAT(writeNpz(path / "below", arrays),
              failsWith("cannot write", "below"));
  arrays.push_back(arrays.front());
  EXPECT_THAT(writeNpz(path, arrays), failsWith("array 'x'", "same name"));
  arrays.front().tensor.dims = {2};
  EXPECT_THAT(writeNpz(path, arrays), failsWith("does not fit its shape"));
}

} // namespace
} // namespace amp::rt::test
