kprof_library(os
  SOURCES child_process.cpp code_cache.cpp environment.cpp files.cpp guarded_folder.cpp
          libraries.cpp process_group.cpp vendor_library.cpp)
kprof_for_host_processes(kprof_os)
target_include_directories(kprof_os SYSTEM PRIVATE ${xxhash_INCLUDE_DIRS})
