#include "gen/run/cache.h"

#include <unistd.h>

#include <atomic>
#include <fstream>
#include <thread>

#include "core/scratch_folder.h"
#include "os/environment.h"
#include "tests/gen/cases.h"

namespace kprof::gen {
namespace {

namespace fs = std::filesystem;

class Cache : public testing::Test {
 protected:
  void SetUp() override { set_environment("KPROF_CACHE_DIR", folder.path()); }
  void TearDown() override { set_environment("KPROF_CACHE_DIR", before); }

  fs::path get(const std::string& recipe) {
    return cached_file(recipe, [&](const fs::path& path) {
      ++builds;
      std::ofstream(path) << std::string(100000, recipe[0]);
    });
  }

  std::string before{environment_value("KPROF_CACHE_DIR")};
  ScratchFolder folder;
  std::atomic<int> builds = 0;
};

TEST_F(Cache, BuildsEachRecipeOnce) {
  EXPECT_EQ(get("a"), get("a"));
  EXPECT_NE(get("a"), get("b"));
  EXPECT_EQ(builds, 2);
}

TEST_F(Cache, BuildsADamagedFileAgain) {
  fs::resize_file(get("a"), 5000);
  EXPECT_EQ(read_cached_file(get("a")), std::string(100000, 'a'));
  EXPECT_EQ(builds, 2);
}

TEST_F(Cache, GivesWholeFilesToManyAtOnce) {
  std::atomic<int> whole = 0;
  std::vector<std::jthread> threads(8);
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      for (char c = 'a'; c <= 'z'; ++c) whole += read_cached_file(get({c})) == std::string(100000, c) ? 1 : 0;
    });
  }
  threads.clear();
  EXPECT_EQ(whole, 8 * 26);
  EXPECT_EQ(std::distance(fs::directory_iterator(folder.path() / "kernels"), {}), 26);
}

TEST_F(Cache, IsNotUsedIfOthersCanWriteToIt) {
  const fs::path path = get("a");
  EXPECT_EQ(fs::status(path.parent_path()).permissions(), fs::perms::owner_all);
  fs::permissions(path.parent_path(), fs::perms::all);
  EXPECT_NE(get("a"), path);
}

TEST_F(Cache, IsNotUsedBelowAFolderInWhichAnyoneCanRename) {
  const fs::path path = get("a");
  fs::permissions(folder.path(), fs::perms::all | fs::perms::sticky_bit);
  EXPECT_EQ(get("a"), path);
  fs::permissions(folder.path(), fs::perms::all);
  EXPECT_NE(get("a"), path);
}

TEST_F(Cache, BuildsAFileAgainThatOthersCanWriteTo) {
  fs::permissions(get("open"), fs::perms::group_write, fs::perm_options::add);
  get("open");
  get("open");
  EXPECT_EQ(builds, 2);
}

TEST_F(Cache, BuildsAFileAgainThatIsAnotherUsers) {
  if (geteuid() != 0) GTEST_SKIP() << "only root can give a file away";
  ASSERT_EQ(chown(get("theirs").c_str(), 12345, -1), 0);
  get("theirs");
  EXPECT_EQ(builds, 2);
}

TEST_F(Cache, DoesNotTakeOneFileForAnother) {
  fs::rename(get("x"), get("y"));
  EXPECT_EQ(read_cached_file(get("y")), std::string(100000, 'y'));
}

TEST_F(Cache, AFileThatCannotBeKeptLastsAsLongAsTheProcess) {
  const fs::path blocked = get("z");
  fs::remove(blocked);
  fs::create_directory(blocked);
  EXPECT_EQ(read_cached_file(get("z")), std::string(100000, 'z'));
  get("z");
  EXPECT_EQ(builds, 2);
}

}  // namespace
}  // namespace kprof::gen
