kprof_library(reports
  SOURCES columns.cpp coverage.cpp figures.cpp filter.cpp grouping.cpp module_tree.cpp report.cpp summary.cpp
          table.cpp totals.cpp views.cpp
          printers/csv.cpp printers/human.cpp printers/json.cpp printers/markdown.cpp printers/printers.cpp
          printers/terminal.cpp
  PUBLIC kprof::analysis
  PRIVATE nlohmann_json::nlohmann_json)
