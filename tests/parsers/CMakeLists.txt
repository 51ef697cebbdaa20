kprof_test(parsers SOURCES csv_table_test.cpp kineto_test.cpp kprof_marker_test.cpp marker_test.cpp LINKS kprof::test_support)
kprof_test(json_stream SOURCES json_stream_test.cpp LINKS kprof::parsers simdjson::simdjson)
