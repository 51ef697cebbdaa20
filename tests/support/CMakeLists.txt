kprof_library(test_support SOURCES arguments.cpp scene.cpp PUBLIC kprof::analysis kprof::parsers)
