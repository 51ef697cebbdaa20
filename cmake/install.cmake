# What `cmake --install` and the wheel hold. The parts find each other by relative paths, so they can be moved.
include(GNUInstallDirs)

if(SKBUILD)
  # Not lib/, which `pip install --target` drops, and where other programs would find the bundled libraries.
  set(libraries_from_programs ../libexec/kprof)
  set(programs ${SKBUILD_SCRIPTS_DIR})
  set(libraries ${SKBUILD_DATA_DIR}/libexec/kprof)
  set(headers ${SKBUILD_DATA_DIR}/include)
  set(data ${SKBUILD_DATA_DIR}/share)
else()
  file(RELATIVE_PATH libraries_from_programs ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
  set(programs ${CMAKE_INSTALL_BINDIR})
  set(libraries ${CMAKE_INSTALL_LIBDIR})
  set(headers ${CMAKE_INSTALL_INCLUDEDIR})
  set(data ${CMAKE_INSTALL_DATADIR})
endif()
set(helpers ${libraries}/kprof-recorder)
target_compile_definitions(kprof PRIVATE KPROF_LIBRARIES_FROM_PROGRAMS="${libraries_from_programs}")

install(TARGETS kprof DESTINATION ${programs})
install(TARGETS kprof_preload DESTINATION ${libraries})
install(TARGETS kprof-writer kprof_allocator_tap DESTINATION ${helpers})
install(FILES src/record/torch/shim.cpp src/record/torch/shim_host.h src/record/torch/op_encoder.h
              src/record/torch/op_encoding.h DESTINATION ${helpers})
install(DIRECTORY src/record/python DESTINATION ${helpers} PATTERN __pycache__ EXCLUDE)
install(FILES src/record/marker/kprof_marker.h DESTINATION ${headers})

set(shells src/cli/usage/shells)
install(FILES ${shells}/kprof.bash DESTINATION ${data}/bash-completion/completions RENAME kprof)
install(FILES ${shells}/kprof.fish DESTINATION ${data}/fish/vendor_completions.d)
install(FILES ${shells}/kprof.zsh DESTINATION ${data}/zsh/site-functions RENAME _kprof)

# In a wheel, pyproject.toml sees to these.
if(NOT SKBUILD)
  install(FILES LICENSE TYPE DOC)
  install(DIRECTORY licenses TYPE DOC)
  set(KPROF_PYTHON_FOLDER "" CACHE STRING "Where the Python package goes, if not where Python looks in the prefix")
  install(CODE "set(folder [[${KPROF_PYTHON_FOLDER}]])")
  install(SCRIPT cmake/install_python_package.cmake)
endif()

if(KPROF_BUNDLE)
  include(cmake/bundle.cmake)
else()
  # Libraries from outside the system's folders, such as conda's, are used where they are.
  set_target_properties(kprof kprof-writer PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
endif()
