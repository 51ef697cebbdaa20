kprof_test(analysis SOURCES attribution_test.cpp costs_test.cpp LINKS kprof::test_support kprof::reports)
