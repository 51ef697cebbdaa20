file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
kprof_library(parsers
  SOURCES ${sources}
  PUBLIC kprof::os kprof::trace
  PRIVATE nlohmann_json::nlohmann_json simdjson::simdjson PkgConfig::isal PkgConfig::zstd csv::csv Threads::Threads
    PkgConfig::protobuf PkgConfig::re2 archive::archive)
