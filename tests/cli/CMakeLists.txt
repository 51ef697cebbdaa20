foreach(file test_formats.py test_report_command.py test_shared_traces.py)
  kprof_python_test(${file})
endforeach()
