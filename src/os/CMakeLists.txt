kprof_library(os SOURCES child_process.cpp environment.cpp libraries.cpp vendor_library.cpp)
kprof_for_host_processes(kprof_os)
