#include "amp/Runtime/DiskCache.h"

#include "Support/Testing.h"

#include <thread>
#include <unistd.h>

namespace amp::rt::test {
namespace {

namespace fs = std::filesystem;

class DiskCacheTest : public testing::Test {
protected:
  static constexpr uint64_t kCapacity = 1 << 20;

  std::vector<fs::path> files() const {
    std::vector<fs::path> found;
    for (const auto &entry : fs::recursive_directory_iterator(folder.path))
      if (entry.is_regular_file())
        found.push_back(entry.path());
    return found;
  }

  TemporaryFolder folder;
  fs::path path = folder.path / "a/cache";
  DiskCache cache{path, kCapacity};
};

TEST_F(DiskCacheTest, KeepsAnyBytesUnderAnyKey) {
  std::string key("../\0\n", 5), value("\xff\0\n", 3);
  EXPECT_EQ(cache.find(key), std::nullopt);
  cache.store(key, value);
  cache.store("", "");
  EXPECT_EQ(DiskCache(path, kCapacity).find(key), value);
  EXPECT_EQ(cache.find(""), "");
  EXPECT_EQ(cache.find("../"), std::nullopt);
  cache.store(key, "new");
  EXPECT_EQ(cache.find(key), "new");
  EXPECT_EQ(files().size(), 2U);
}

TEST_F(DiskCacheTest, StaysWithinItsCapacityAndKeepsWhatIsUsed) {
  std::string value(10000, 'x');
  cache.store("used", value);
  cache.store("unused", value);
  for (int i = 0; i < 400; ++i) {
    // File times are coarse, so time is made to pass for all but the next two.
    for (const fs::path &file : files())
      fs::last_write_time(file,
                          fs::last_write_time(file) - std::chrono::seconds(1));
    ASSERT_EQ(cache.find("used"), value);
    cache.store(std::to_string(i), value);
  }
  uint64_t total = 0;
  for (const fs::path &file : files())
    total += fs::file_size(file);
  EXPECT_THAT(total, testing::AllOf(testing::Le(kCapacity),
                                    testing::Gt(kCapacity / 2)));
  EXPECT_EQ(cache.find("unused"), std::nullopt);
  EXPECT_EQ(cache.find("399"), value);
}

TEST_F(DiskCacheTest, DropsWhatCouldNeverFit) {
  cache.store("huge", std::string(kCapacity, 'x'));
  DiskCache(path, 0).store("key", "value");
  EXPECT_THAT(files(), testing::IsEmpty());
  cache.store("key", "value");
  EXPECT_EQ(DiskCache(path, 0).find("key"), std::nullopt);
}

TEST_F(DiskCacheTest, CanBeMoved) {
  cache.store("key", "value");
  fs::rename(path, folder.path / "moved");
  EXPECT_EQ(DiskCache(folder.path / "moved", kCapacity).find("key"), "value");
  EXPECT_EQ(cache.find("key"), std::nullopt);
}

TEST_F(DiskCacheTest, ReadersNeverSeeHalfAnEntry) {
  const std::array<std::string, 2> values = {std::string(30000, 'a'),
                                             std::string(20000, 'b')};
  cache.store("key", values[0]);
  {
    std::vector<std::jthread> threads(4);
    for (size_t i = 0; i < threads.size(); ++i)
      threads[i] = std::jthread([&, i] {
        // With room for every writer's unfinished file, so nothing is evicted.
        DiskCache own(path, 4 * kCapacity);
        for (int round = 0; round < 100; ++round) {
          own.store("key", values[i % 2]);
          std::optional<std::string> found = own.find("key");
          ASSERT_TRUE(found == values[0] || found == values[1]);
        }
      });
  }
  EXPECT_EQ(files().size(), 1U);
}

TEST_F(DiskCacheTest, ADamagedEntryIsAbsentUntilItIsStoredAgain) {
  cache.store("key", "value");
  fs::path file = files().at(0);
  std::string whole = readBytes(file);
  for (size_t i = 0; i < whole.size(); ++i) {
    std::string flipped = whole;
    flipped[i] ^= 1;
    for (const std::string &damaged : {flipped, whole.substr(0, i)}) {
      writeBytes(file, damaged);
      EXPECT_EQ(cache.find("key"), std::nullopt) << i;
    }
  }
  cache.store("key", "value");
  EXPECT_EQ(cache.find("key"), "value");
}

TEST_F(DiskCacheTest, AnEntryUnderAnotherKeysNameIsAbsent) {
  cache.store("first", "1");
  fs::path first = files().at(0);
  fs::remove(first);
  cache.store("second", "2");
  fs::rename(files().at(0), first);
  EXPECT_EQ(cache.find("first"), std::nullopt);
}

TEST_F(DiskCacheTest, AnEntryThatOthersCanWriteIsAbsent) {
  cache.store("key", "value");
  fs::permissions(files().at(0), fs::perms::others_write,
                  fs::perm_options::add);
  EXPECT_EQ(cache.find("key"), std::nullopt);
}

TEST_F(DiskCacheTest, AReadOnlyOneIsStillRead) {
  cache.store("key", "value");
  fs::path file = files().at(0);
  auto setModes = [&](int mode) {
    for (const fs::path &each : {folder.path, path, file.parent_path(), file})
      fs::permissions(each, static_cast<fs::perms>(mode));
  };
  setModes(0555);
  auto use = [&] {
    // Modes do not bind root.
    constexpr uid_t kNobody = 65534;
    if (geteuid() == 0 && seteuid(kNobody) != 0)
      _exit(2);
    cache.store("key", "changed");
    cache.store("other", "value");
    _exit(cache.find("key") == "value" && !cache.find("other") ? 0 : 1);
  };
  EXPECT_EXIT(use(), testing::ExitedWithCode(0), "");
  setModes(0755);
}

TEST_F(DiskCacheTest, AFolderThatCannotBeMadeOnlyMisses) {
  writeBytes(folder.path / "a", "a file");
  cache.store("key", "value");
  EXPECT_EQ(cache.find("key"), std::nullopt);
}

TEST_F(DiskCacheTest, TheEnvironmentPlacesAndSizesIt) {
  ScopedVariable unset("AMP_CACHE_DIR", ""), size("AMP_CACHE_MB", "1");
  ScopedVariable base("XDG_CACHE_HOME", folder.path);
  DiskCache::fromEnvironment().store("key", "by default");
  EXPECT_EQ(DiskCache(folder.path / "amp-opt/plans", kCapacity).find("key"),
            "by default");
  ScopedVariable given("AMP_CACHE_DIR", path);
  DiskCache::fromEnvironment().store("key", "as given");
  EXPECT_EQ(cache.find("key"), "as given");
  ScopedVariable off("AMP_CACHE_MB", "0");
  EXPECT_EQ(DiskCache::fromEnvironment().find("key"), std::nullopt);
}

} // namespace
} // namespace amp::rt::test
