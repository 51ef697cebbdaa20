# It does not link kprof::gen, so that it can share no code with the emulator.
add_library(ptx_interpreter STATIC
  comparisons.cpp copies.cpp decoder.cpp floats.cpp forms.cpp integers.cpp launch.cpp lexer.cpp machine.cpp
  matrices.cpp movement.cpp numbers.cpp parser.cpp synchronisation.cpp tensor_map.cpp)
target_link_libraries(ptx_interpreter PUBLIC kprof::core PkgConfig::re2)

add_library(ptx_device STATIC device.cpp)
target_link_libraries(ptx_device PUBLIC gen_cases ptx_interpreter)

kprof_test(ptx
  SOURCES fixtures.cpp interpreter_test.cpp kernels_test.cpp swaps_test.cpp
  LINKS ptx_device)
target_compile_definitions(ptx_test PRIVATE KPROF_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
