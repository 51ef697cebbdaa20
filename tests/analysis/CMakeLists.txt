kprof_test(analysis
  SOURCES attribution_test.cpp backward_test.cpp costs_test.cpp inference_test.cpp replay_test.cpp roofline_test.cpp
          lost_work_test.cpp steps_test.cpp timeline_test.cpp
          dropped_lists_test.cpp fused_layers_test.cpp
  LINKS kprof::test_support kprof::aggregate kprof::reports)
