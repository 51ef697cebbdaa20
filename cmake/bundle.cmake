# KPROF_BUNDLE: the installed programs need only the libraries that every Linux has, in old versions.
set(bundle kprof-libraries)
set_property(TARGET kprof PROPERTY INSTALL_RPATH $ORIGIN/${libraries_from_programs}/${bundle})
set_property(TARGET kprof-writer PROPERTY INSTALL_RPATH $ORIGIN/../${bundle})

foreach(program kprof kprof-writer)
  # The C++ library is linked in and hidden, so that oneDNN and generated kernels get the system's.
  # RPATH, unlike RUNPATH, wins over the old libraries that a cluster's modules put in LD_LIBRARY_PATH.
  target_link_options(${program} PRIVATE -static-libstdc++ LINKER:--exclude-libs,ALL,--as-needed,--disable-new-dtags)
endforeach()

# conda's compilers add their own folder to each search path, and installing leaves it there.
function(set_installed_search_path target folder)
  install(CODE "set(folder [[${folder}]])
    cmake_path(ABSOLUTE_PATH folder BASE_DIRECTORY \${CMAKE_INSTALL_PREFIX})
    file(RPATH_SET FILE \$ENV{DESTDIR}\${folder}/$<TARGET_FILE_NAME:${target}>
         NEW_RPATH [[$<TARGET_PROPERTY:${target},INSTALL_RPATH>]])")
endfunction()
set_installed_search_path(kprof ${programs})
set_installed_search_path(kprof-writer ${helpers})
set_installed_search_path(kprof_preload ${libraries})
set_installed_search_path(kprof_allocator_tap ${helpers})

# A wheel cannot hold links, so each library is copied once, under the name that the loader asks for.
install(CODE "set(destination [[${libraries}/${bundle}]])")
install(CODE [[
  file(GET_RUNTIME_DEPENDENCIES EXECUTABLES $<TARGET_FILE:kprof> $<TARGET_FILE:kprof-writer>
       PRE_EXCLUDE_REGEXES "^ld-linux" "^lib(c|dl|gcc_s|m|pthread|rt|stdc\\+\\+)\\.so"
       RESOLVED_DEPENDENCIES_VAR needed)
  cmake_path(ABSOLUTE_PATH destination BASE_DIRECTORY ${CMAKE_INSTALL_PREFIX})
  foreach(library ${needed})
    cmake_path(GET library FILENAME name)
    file(REAL_PATH ${library} file)
    file(INSTALL ${file} DESTINATION ${destination} RENAME ${name} USE_SOURCE_PERMISSIONS)
  endforeach()
]])
