add_library(gen_cases STATIC cases.cpp fused_cases.cpp hopper_cases.cpp probes.cpp)
target_link_libraries(gen_cases PUBLIC kprof::gen GTest::gtest)
target_compile_definitions(gen_cases PRIVATE KPROF_TEST_CACHE="${CMAKE_CURRENT_BINARY_DIR}/cache")
kprof_embed_text(gen_cases intrinsic_probes.cuh)

kprof_test(gen
  SOURCES
    cache_test.cpp compiled_test.cpp emulator_test.cpp gpu_test.cpp index_test.cpp language_test.cpp
    fusion_test.cpp reference_test.cpp varying_rows_test.cpp targets_test.cpp
    cuda_loops_test.cpp cuda_prepare_test.cpp cuda_varying_test.cpp hopper_test.cpp
  LINKS gen_cases kprof::record)

add_subdirectory(ptx)
add_subdirectory(cute)

# Compiled here only for the warnings and the linter: their text is compiled on users' machines.
add_library(gen_runtimes OBJECT cpu_runtime.cpp cuda_runtime.cpp)
set_target_properties(gen_runtimes PROPERTIES CXX_STANDARD 17)
target_include_directories(gen_runtimes PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_compile_options(gen_runtimes PRIVATE -Wno-unknown-pragmas)

# The same for what a build without CUDA has.
add_library(gen_without_cuda OBJECT ${PROJECT_SOURCE_DIR}/src/gen/run/no_gpu_device.cpp)
target_link_libraries(gen_without_cuda PRIVATE kprof::gen)
