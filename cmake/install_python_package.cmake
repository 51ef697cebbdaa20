# Run by `cmake --install`, when the prefix is known. Puts the Python package in `folder`, or if that is empty,
# where the prefix's own Python or else the one on PATH looks for packages under the prefix.
get_filename_component(prefix "${CMAKE_INSTALL_PREFIX}/" ABSOLUTE)
find_program(python python3 HINTS ${prefix}/bin)
if(NOT folder AND python)
  execute_process(OUTPUT_VARIABLE folder OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND ${python} -I -c [[
import os, site, sys
inside = [path for path in site.getsitepackages() if path.startswith(os.path.join(sys.argv[1], "lib"))]
print(inside[0] if inside else "lib/python%d.%d/site-packages" % sys.version_info[:2])
]] ${prefix})
endif()
if(NOT folder)
  set(folder lib/python3/site-packages)
endif()

cmake_path(ABSOLUTE_PATH folder BASE_DIRECTORY ${prefix})
file(INSTALL ${CMAKE_CURRENT_LIST_DIR}/../src/python/kprof DESTINATION ${folder} PATTERN __pycache__ EXCLUDE)
