foreach(file test_against_pytorch.py test_formats.py test_pyprof.py test_report_command.py test_shared_traces.py)
  kprof_python_test(${file})
endforeach()
