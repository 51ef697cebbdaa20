kprof_test(core SOURCES json_test.cpp sqlite_test.cpp LINKS kprof::core nlohmann_json::nlohmann_json)
