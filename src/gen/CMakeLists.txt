kprof_library(gen
  SOURCES
    kernel.cpp schedule.cpp target.cpp tensor_map.cpp texts.cpp
    cpu/backend.cpp cpu/main_loop.cpp
    cpu/loops/attention.cpp cpu/loops/contraction.cpp cpu/loops/decode.cpp cpu/loops/rows.cpp cpu/loops/streaming.cpp
    cuda/attention.cpp cuda/emit.cpp cuda/launcher.cpp cuda/loaders.cpp cuda/main_loop.cpp cuda/packing.cpp
    cuda/block_scales.cpp cuda/tiles.cpp cuda/wgmma_instruction.cpp cuda/wgmma_costs.cpp cuda/wgmma_plan.cpp
    cuda/wgmma_schedules.cpp cuda/window.cpp
    cuda/loops/attention_fma.cpp cuda/loops/attention_mma.cpp cuda/loops/decode_fma.cpp
    cuda/loops/decode_mma.cpp cuda/loops/fma.cpp cuda/loops/mma.cpp cuda/loops/rows.cpp
    cuda/loops/streaming.cpp cuda/loops/wgmma.cpp
    emit/code.cpp emit/cpp_printer.cpp emit/function.cpp emit/functions.cpp emit/interface.cpp
    emit/passes.cpp
    emulator/cluster.cpp emulator/emulator.cpp emulator/matrices.cpp emulator/memory.cpp emulator/threads.cpp
    emulator/tma.cpp
    ir/bounds.cpp ir/build.cpp ir/expr.cpp ir/factors.cpp ir/linear.cpp ir/program.cpp ir/type.cpp
    lower/attention.cpp lower/axes.cpp lower/classify.cpp lower/low_bit.cpp lower/lower.cpp lower/masks.cpp
    lower/nest.cpp lower/products.cpp lower/projections.cpp lower/rows.cpp lower/softmax.cpp lower/steps.cpp lower/transforms.cpp
    lower/split_attention.cpp
    ops/library.cpp
    reference/array.cpp reference/interpreter.cpp reference/made_up_data.cpp reference/npy.cpp
    reference/rounding.cpp reference/verify.cpp
    run/cache.cpp run/compilers.cpp run/device.cpp run/host_device.cpp run/operands.cpp
    syntax/elaborate.cpp syntax/evaluator.cpp syntax/inputs.cpp syntax/lexer.cpp
    syntax/parameters.cpp syntax/parser.cpp syntax/value.cpp syntax/varying_rows.cpp
  PUBLIC kprof::core kprof::os
  PRIVATE Boost::context PkgConfig::re2)

target_sources(kprof_gen PRIVATE library/shared_library.cpp library/signature.cpp)

if(TARGET kprof::cuda_headers)
  target_sources(kprof_gen PRIVATE run/gpu_device.cpp)
  target_link_libraries(kprof_gen PRIVATE kprof::cuda_headers)
else()
  target_sources(kprof_gen PRIVATE run/no_gpu_device.cpp)
endif()

# The ops, and the runtime that goes into generated source, are built into the program as text.
file(GLOB texts RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS
  ops/*.op runtime/* cpu/runtime/* cuda/runtime/* library/runtime/* emulator/machine.h emulator/prelude.h)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${texts})
set(entries "")
foreach(file ${texts})
  file(READ ${file} text)
  string(APPEND entries "{\"${file}\", R\"embedded(${text})embedded\"},\n")
endforeach()
file(CONFIGURE OUTPUT embedded/texts.inc CONTENT "@entries@" @ONLY)
target_include_directories(kprof_gen PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/embedded)
