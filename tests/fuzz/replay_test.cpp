#include <gtest/gtest.h>

#include <filesystem>
#include <fstream>
#include <iterator>

#include "core/error.h"
#include "tests/fuzz/targets.h"

namespace kprof::fuzz {
namespace {

namespace fs = std::filesystem;

/// A case's name starts with what must become of it: "read" or "refused".
void replay(const char* folder, void (*target)(std::string_view)) {
  for (const fs::path& file : fs::directory_iterator(fs::path(KPROF_TESTS_FOLDER) / "fuzz/cases" / folder)) {
    std::ifstream in(file);
    const std::string bytes(std::istreambuf_iterator<char>(in), {});
    const std::string name = file.filename();
    SCOPED_TRACE(name);
    try {
      target(bytes);
      EXPECT_TRUE(name.starts_with("read_")) << "it was read";
    } catch (const Error& error) {
      EXPECT_TRUE(name.starts_with("refused_")) << error.what();
    }
  }
}

TEST(FuzzCases, Cubin) { replay("cubin", cubin); }
TEST(FuzzCases, Literal) { replay("literal", literal); }
TEST(FuzzCases, Markers) { replay("markers", markers); }
TEST(FuzzCases, Ncu) { replay("ncu", ncu); }
TEST(FuzzCases, Npy) { replay("npy", npy); }
TEST(FuzzCases, Op) { replay("op", op); }
TEST(FuzzCases, Rocprof) { replay("rocprof", rocprof); }
TEST(FuzzCases, Settings) { replay("settings", settings); }
TEST(FuzzCases, Snapshot) { replay("snapshot", snapshot); }
TEST(FuzzCases, Stored) { replay("stored", stored); }
TEST(FuzzCases, Trace) { replay("trace", trace); }
TEST(FuzzCases, Xplane) { replay("xplane", xplane); }

}  // namespace
}  // namespace kprof::fuzz
