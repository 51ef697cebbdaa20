kprof_test(bench SOURCES bench_test.cpp LINKS kprof::bench kprof::test_support)
