#pragma once

#include <cstddef>
#include <cstdint>

// The part of fake_driver.cpp that programs in C++ use.

namespace fake {

/// As fake_cuda.py lays it out.
struct Work {
  std::uint64_t start, end, node, bytes;
  std::uint32_t correlation, graph, device, stream;
};

/// CUpti_CallbackIdResource
enum NodeCallback : std::uint8_t { created = 13, cloned = 20 };

}  // namespace fake

extern "C" {
void fake_inject();
void fake_call(const char* function, bool is_exit, std::uint32_t correlation, int result,
               const std::uint64_t* parameters);
void fake_node(std::uint32_t callback, std::uint64_t node, std::uint64_t other, int type);
void fake_module(char* cubin, std::size_t size);
void fake_device(std::uint32_t id, std::uint32_t major);
void fake_kernel(const fake::Work* work, const char* name);
}
