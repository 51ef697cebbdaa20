add_executable(bare_pass bare_pass.cpp)
target_link_libraries(bare_pass PRIVATE simdjson::simdjson)

add_subdirectory(counts)
