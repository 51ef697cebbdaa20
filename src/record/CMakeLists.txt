# libkprof.so lives in other people's processes: it needs only libc, and exports only its entry points.
# Its helpers go in the folder kprof-recorder beside it.
set(support ${PROJECT_BINARY_DIR}/kprof-recorder)

kprof_library(record
  SOURCES
    common/channel.cpp common/file_names.cpp
    common/messages.cpp common/settings.cpp
    cupti/activity_buffers.cpp cupti/api_role.cpp cupti/cubin_scan.cpp cupti/cupti_search.cpp
    cupti/graph_table.cpp cupti/kernel_code.cpp cupti/launch_ledger.cpp
    preload/nvtx_payloads.cpp preload/step_counter.cpp torch/shim_cache.cpp
  PUBLIC kprof::os)
kprof_for_host_processes(kprof_record)

add_library(kprof_preload SHARED
  preload/entry_points.cpp preload/session.cpp preload/startup.cpp preload/writer_link.cpp
  torch/allocations.cpp torch/attach.cpp torch/python_builtins.cpp torch/python_frames.cpp)
kprof_for_host_processes(kprof_preload)
target_link_libraries(kprof_preload PRIVATE kprof::record)
# One lookup then finds all of a thread's variables.
target_compile_options(kprof_preload PRIVATE -ftls-model=local-dynamic -fno-plt)
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/preload/exports.map)
target_link_options(kprof_preload PRIVATE
  -fno-sanitize=all -static-libstdc++ -static-libgcc
  LINKER:--version-script=${exports},--undefined-version,--no-undefined,--as-needed,--gc-sections,-z,nodelete)
set_target_properties(kprof_preload PROPERTIES
  OUTPUT_NAME kprof LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR} LINK_DEPENDS ${exports})

if(TARGET kprof::cuda_headers)
  target_sources(kprof_preload PRIVATE
    cupti/activity_reader.cpp cupti/activity_switch.cpp cupti/call_tracker.cpp cupti/gpu_source.cpp
    cupti/takeover.cpp preload/nvtx_sink.cpp)
  target_link_libraries(kprof_preload PRIVATE kprof::cuda_headers)
else()
  target_sources(kprof_preload PRIVATE cupti/no_gpu_source.cpp)
endif()

add_library(kprof_allocator_tap MODULE torch/allocator_tap.cpp)
kprof_for_host_processes(kprof_allocator_tap)
target_link_options(kprof_allocator_tap PRIVATE -fno-sanitize=all LINKER:--no-undefined,--as-needed)
set_target_properties(kprof_allocator_tap PROPERTIES
  PREFIX "" OUTPUT_NAME allocator-tap LIBRARY_OUTPUT_DIRECTORY ${support})

add_executable(kprof-writer writer/labels.cpp writer/main.cpp writer/op_decoder.cpp writer/output_file.cpp
  writer/packed_ranges.cpp writer/range_table.cpp writer/recording_writer.cpp)
target_link_libraries(kprof-writer PRIVATE kprof::trace kprof::record Threads::Threads)
target_compile_definitions(kprof-writer PRIVATE KPROF_VERSION="${PROJECT_VERSION}")
set_target_properties(kprof-writer PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${support})
add_dependencies(kprof_preload kprof-writer kprof_allocator_tap)

foreach(file shim.cpp shim_host.h op_encoder.h op_encoding.h)
  configure_file(torch/${file} ${support}/${file} COPYONLY)
endforeach()
file(GLOB_RECURSE hooks RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS python/*.py)
foreach(file ${hooks})
  configure_file(${file} ${support}/${file} COPYONLY)
endforeach()
