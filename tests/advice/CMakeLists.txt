kprof_test(advice SOURCES rules_test.cpp LINKS kprof::test_support kprof::advice)
