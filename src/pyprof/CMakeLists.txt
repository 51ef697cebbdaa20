kprof_library(pyprof SOURCES params.cpp parse.cpp printer.cpp prof.cpp PUBLIC kprof::analysis kprof::parsers)
