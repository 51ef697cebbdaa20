# One library stands in for the driver, NVRTC, cuBLASLt and cuDNN. It has its own copy of the emulator.
set(emulator emulator/cluster.cpp emulator/matrices.cpp emulator/memory.cpp emulator/threads.cpp emulator/tma.cpp
             ir/type.cpp reference/array.cpp tensor_map.cpp)
list(TRANSFORM emulator PREPEND ${PROJECT_SOURCE_DIR}/src/gen/)
add_library(gpu_stand_in MODULE cublaslt.cpp cudnn.cpp driver.cpp nvrtc.cpp ${emulator})
target_include_directories(gpu_stand_in PRIVATE ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/src)
target_include_directories(gpu_stand_in SYSTEM PRIVATE ${KPROF_CUBLASLT_INCLUDE} ${KPROF_CUDNN_INCLUDE})
target_compile_definitions(gpu_stand_in PRIVATE
  KPROF_HOST_COMPILER="${CMAKE_CXX_COMPILER}" KPROF_SOURCES="${PROJECT_SOURCE_DIR}/src")
target_link_libraries(gpu_stand_in PRIVATE kprof::cuda_headers fmt::fmt Boost::context ${CMAKE_DL_LIBS})
# What it does not call is dropped, and with that the need for the rest of kprof.
target_compile_options(gpu_stand_in PRIVATE -ffunction-sections)
target_link_options(gpu_stand_in PRIVATE -Wl,--gc-sections,--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
