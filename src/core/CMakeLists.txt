kprof_library(core
  SOURCES architecture.cpp diagnostics.cpp dtype.cpp file.cpp settings_file.cpp shape.cpp sqlite.cpp string_pool.cpp text.cpp
          encoding.cpp json_scan.cpp short_paths.cpp statistics.cpp units.cpp
  PUBLIC fmt::fmt
  PRIVATE SQLite::SQLite3 PkgConfig::utf8proc iconv::iconv)
