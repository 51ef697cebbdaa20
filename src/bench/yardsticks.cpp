#include "bench/yardsticks.h"

#include "bench/effort.h"

namespace kprof::bench {

Entrant enter_copy(gen::Device& device, Track& track) {
  const auto bytes = static_cast<std::int64_t>(effort_of(track.program()).bytes / 2);
  return track.enter([&](std::span<void* const> /*arguments*/) -> gen::Work {
    const std::array memory{device.allocate(bytes), device.allocate(bytes)};
    for (const gen::Memory& each : memory) device.fill(each.get(), std::byte{1}, bytes);
    return [memory, copy = device.copier(memory[0].get(), memory[1].get(), bytes)] { copy(); };
  });
}

std::vector<Job> dense_products(const gen::Program& program, const gen::Target& target) {
  const gen::Type own = program.tensors.front().type;
  const gen::Type on_gpu = is_float(own) && size_of(own) > 1 ? own : gen::Type::f16;
  std::vector<Job> jobs;
  for (const Product& product : products_of(program)) {
    if (product.n == 1) continue;
    const std::string batch = product.batch == 1 ? "[]" : std::to_string(product.batch);
    jobs.push_back({gen::find_op("matmul"),
                    gen::parse_assignments(fmt::format("batch={},m={},n={},k={},tb={},constant_b={},dtype={}",
                                                       batch, product.m, product.n, product.k,
                                                       product.is_b_transposed, product.is_b_constant,
                                                       name_of(target.is_gpu() ? on_gpu : gen::Type::f32)))});
  }
  return jobs;
}

Entrant in_sequence(const std::vector<Entrant>& parts) {
  Entrant whole;
  for (const Entrant& part : parts) {
    whole.rough_ns += part.rough_ns;
    whole.runs.resize(std::max(whole.runs.size(), part.runs.size()));
  }
  for (std::size_t i = 0; i < whole.runs.size(); ++i) {
    whole.runs[i] = [&parts, i] {
      for (const Entrant& part : parts) part.runs[i % part.runs.size()]();
    };
  }
  return whole;
}

}  // namespace kprof::bench
