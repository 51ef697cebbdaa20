kprof_library(pyprof SOURCES parse.cpp printer.cpp prof.cpp PUBLIC kprof::analysis kprof::parsers)
