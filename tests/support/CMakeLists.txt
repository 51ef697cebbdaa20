kprof_library(test_support SOURCES arguments.cpp scene.cpp PUBLIC kprof::analysis kprof::parsers)

add_library(file_faults MODULE file_faults.cpp)
kprof_for_host_processes(file_faults)
target_link_options(file_faults PRIVATE -fno-sanitize=all)

kprof_python_test(test_python_tests.py)
