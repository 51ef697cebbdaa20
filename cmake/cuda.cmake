# CUDA is optional, and only its headers are needed: its libraries are loaded at run time.
# kprof::cuda_headers exists if they are found. -DKPROF_CUDA=OFF builds as if they were not.
option(KPROF_CUDA "Record GPU work, if the CUDA and CUPTI headers are found" ON)
set(KPROF_CUDA_ROOT "" CACHE PATH "A CUDA 12.3 or later toolkit, if it is not in a usual place")

find_program(KPROF_NVCC nvcc HINTS ${KPROF_CUDA_ROOT} ENV CUDA_HOME ENV CUDA_PATH PATHS /usr/local/cuda
             PATH_SUFFIXES bin)
cmake_path(GET KPROF_NVCC PARENT_PATH nvcc_folder)
set(kprof_cuda_roots ${KPROF_CUDA_ROOT} $ENV{CUDA_HOME} $ENV{CUDA_PATH} ${nvcc_folder}/.. /usr/local/cuda)
find_path(KPROF_CUDA_INCLUDE cuda.h HINTS ${kprof_cuda_roots} PATH_SUFFIXES include)
find_path(KPROF_CUPTI_INCLUDE cupti_activity.h HINTS ${kprof_cuda_roots}
          PATH_SUFFIXES include extras/CUPTI/include)
find_path(KPROF_NVTX_INCLUDE nvtx3/nvToolsExt.h HINTS ${kprof_cuda_roots} PATH_SUFFIXES include)

set(cupti_version 0)
if(KPROF_CUPTI_INCLUDE)
  file(STRINGS ${KPROF_CUPTI_INCLUDE}/cupti_version.h definition REGEX "^#define CUPTI_API_VERSION ")
  string(REGEX MATCH "[0-9]+" cupti_version "${definition}")
endif()

set(cupti_of_cuda_12_3 21)
if(KPROF_CUDA AND KPROF_CUDA_INCLUDE AND KPROF_NVTX_INCLUDE AND cupti_version GREATER_EQUAL cupti_of_cuda_12_3)
  add_library(kprof::cuda_headers INTERFACE IMPORTED)
  target_include_directories(kprof::cuda_headers INTERFACE
    ${KPROF_CUDA_INCLUDE} ${KPROF_CUPTI_INCLUDE} ${KPROF_NVTX_INCLUDE})
else()
  message(STATUS "No headers of CUDA 12.3 or later with CUPTI and NVTX: the recorder will see CPU ops only")
endif()
