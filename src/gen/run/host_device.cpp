#include "gen/run/host_device.h"

#include <fmt/format.h>
#include <sys/mman.h>
#include <unistd.h>

#include <chrono>
#include <cstring>
#include <fstream>

#include "core/text.h"
#include "gen/cpu/backend.h"
#include "gen/run/compilers.h"

namespace kprof::gen {
namespace {

constexpr std::int64_t huge_page = 2 << 20;

/// The value of the first line "KEY: VALUE" of a file in /proc.
std::string field_of(const char* path, std::string_view key) {
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);) {
    if (line.starts_with(key)) return std::string(trim(std::string_view(line).substr(line.find(':') + 1)));
  }
  return {};
}

/// memcpy, on the same pool of threads that kernels use.
constexpr const char* copier_source = R"(
extern "C" void kprof_copy(char* target, const char* source, long bytes, int threads) {
  const long share = (bytes / threads + 4096) / 4096 * 4096;
#pragma omp parallel for num_threads(threads) schedule(static, 1) if (threads > 1)
  for (long start = 0; start < bytes; start += share)
    __builtin_memcpy(target + start, source + start, bytes - start < share ? bytes - start : share);
})";

using CallKernel = void(void* const* arguments, void* workspace, bool prepares);

Work bind_kernel(Device& device, CallKernel* call, std::int64_t workspace_bytes,
                 std::span<void* const> arguments) {
  const Memory workspace = device.allocate(workspace_bytes);
  call(arguments.data(), workspace.get(), true);
  return [call, workspace, pointers = std::vector(arguments.begin(), arguments.end())] {
    call(pointers.data(), workspace.get(), false);
  };
}

}  // namespace

DeviceFacts HostDevice::facts() {
  constexpr std::int64_t usual_cache = 32 << 20;
  const std::int64_t cache = std::max(sysconf(_SC_LEVEL3_CACHE_SIZE), sysconf(_SC_LEVEL2_CACHE_SIZE));
  const auto field = [](std::string_view key) { return field_of("/proc/cpuinfo", key); };
  const std::string name = field("model name").empty()
                               ? "CPU " + field("CPU part")
                               : fmt::format("{} (family {}, model {})", field("model name"),
                                             field("cpu family"), field("model\t"));
  return {name, target_, free_host_bytes(), cache > 0 ? cache : usual_cache};
}

Memory HostDevice::allocate(std::int64_t bytes) {
  const std::int64_t alignment = bytes >= huge_page / 2 ? huge_page : 256;
  const std::int64_t size = round_up(bytes + 1, alignment);
  auto* memory = static_cast<std::byte*>(std::aligned_alloc(alignment, size));
  if (!memory) throw std::bad_alloc();
  if (alignment == huge_page) madvise(memory, size, MADV_HUGEPAGE);
  return {memory, std::free};
}

void HostDevice::copy(void* target, const void* source, std::int64_t bytes) {
  if (bytes > 0) std::memcpy(target, source, bytes);
}

void HostDevice::fill(void* target, std::byte value, std::int64_t bytes) {
  std::memset(target, static_cast<int>(value), bytes);
}

Runner HostDevice::load(const Kernel& kernel) {
  auto* call = reinterpret_cast<CallKernel*>(load_function(compile_for_cpu(kernel), "call_kernel"));
  return std::bind_front(bind_kernel, std::ref(*this), call, kernel.workspace_bytes());
}

Work HostDevice::copier(void* target, const void* source, std::int64_t bytes) {
  static auto* const call = reinterpret_cast<void (*)(void*, const void*, std::int64_t, int)>(
      load_function(compile_for_host(copier_source, {"-O2", "-fopenmp"}), "kprof_copy"));
  return [=, threads = target_.processors] { call(target, source, bytes, threads); };
}

std::function<double()> HostDevice::stopwatch(const Work& work) {
  return [work] {
    const auto start = std::chrono::steady_clock::now();
    work();
    return std::chrono::duration<double, std::nano>(std::chrono::steady_clock::now() - start).count();
  };
}

std::filesystem::path compile_for_cpu(const Kernel& kernel) {
  std::string arguments;
  for (std::size_t i = 0; i < kernel.argument_count(); ++i)
    arguments += fmt::format("Any{{arguments[{}]}}, ", i);
  if (kernel.program.varies()) arguments += fmt::format("{}, ", kernel.program.capacity);
  const std::string caller = fmt::format(R"(
struct Any {{
  void* pointer;
  template <class T> operator T*() const {{ return static_cast<T*>(pointer); }}
}};
extern "C" void call_kernel(void* const* arguments, void* workspace, bool prepares) {{
  (prepares ? {0}_prepare : {0})({1}workspace);
}})",
                                         kernel.entry_point(), arguments);
  return compile_for_host(kernel.source() + caller, cpu_flags(kernel.target));
}

std::int64_t free_host_bytes() {
  const std::string available = field_of("/proc/meminfo", "MemAvailable");
  const auto kib = parse_number<std::int64_t>(available.substr(0, available.find(' ')));
  std::int64_t bytes = kib ? *kib << 10 : sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  const std::string group = field_of("/proc/self/cgroup", "0::");
  for (std::filesystem::path path = group.empty() ? "/" : group.substr(1);; path = path.parent_path()) {
    std::int64_t limit = 0;
    if (std::ifstream("/sys/fs/cgroup" + (path / "memory.max").string()) >> limit)
      bytes = std::min(bytes, limit);
    if (!path.has_relative_path()) return bytes;
  }
}

}  // namespace kprof::gen
