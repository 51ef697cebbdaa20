kprof_library(reports
  SOURCES
    pages/advice_text.cpp pages/coverage_text.cpp pages/diff_text.cpp pages/diff_parts.cpp
    pages/memory_page.cpp pages/memory_text.cpp pages/rank_text.cpp
    pages/replay_text.cpp pages/report_page.cpp pages/serving_text.cpp pages/step_text.cpp pages/summary.cpp
    printers/csv.cpp printers/html.cpp printers/human.cpp printers/json.cpp printers/markdown.cpp
    printers/printers.cpp printers/terminal.cpp printers/timeline_json.cpp
    tables/advice_views.cpp tables/columns.cpp tables/diff_table.cpp tables/kept_rows.cpp
    tables/memory_diff.cpp tables/memory_views.cpp tables/replay_views.cpp tables/schema.cpp tables/views.cpp
  PUBLIC kprof::aggregate
  PRIVATE nlohmann_json::nlohmann_json)
foreach(file page.css page.js charts.js memory.js timeline.js)
  kprof_embed_text(kprof_reports printers/${file})
endforeach()
