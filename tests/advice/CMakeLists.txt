kprof_test(advice SOURCES changes_test.cpp rules_test.cpp survey_test.cpp LINKS kprof::test_support kprof::aggregate)
