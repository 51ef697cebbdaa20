kprof_test(core SOURCES sqlite_test.cpp LINKS kprof::core)
