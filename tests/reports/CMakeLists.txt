kprof_test(reports
  SOURCES diff_test.cpp digest_test.cpp printers_test.cpp stragglers_test.cpp summary_test.cpp views_test.cpp
  LINKS kprof::test_support kprof::reports)
