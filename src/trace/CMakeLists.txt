add_library(kprof_trace INTERFACE)
add_library(kprof::trace ALIAS kprof_trace)
target_link_libraries(kprof_trace INTERFACE kprof::core)
