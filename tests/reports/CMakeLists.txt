kprof_test(reports SOURCES printers_test.cpp views_test.cpp LINKS kprof::test_support kprof::reports)
