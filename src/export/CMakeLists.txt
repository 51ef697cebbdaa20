kprof_library(export
  SOURCES database.cpp perfetto.cpp summary_file.cpp summary_upgrade.cpp
  PUBLIC kprof::reports
  PRIVATE kprof::parsers nlohmann_json::nlohmann_json PkgConfig::zstd)
