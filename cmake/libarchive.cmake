# Makes archive::archive. The shared libarchive brings libxml2, ICU and a library of ciphers, which are several times
# kprof's size and slow its start. So the static one is used if it links with its decompressors alone.
option(KPROF_SHARED_LIBARCHIVE "Link to the shared libarchive, even if the static one would do" OFF)

find_library(archive_STATIC libarchive.a HINTS ${archive_LIBRARY_DIRS} ${archive_LIBDIR} NO_DEFAULT_PATH)
set(archive_parts ${archive_STATIC})
foreach(name z bz2 lzma zstd)
  find_library(archive_${name} ${name} HINTS ${archive_LIBRARY_DIRS} ${archive_LIBDIR} NO_DEFAULT_PATH)
  list(APPEND archive_parts ${archive_${name}})
endforeach()

if(NOT archive_parts MATCHES NOTFOUND AND NOT archive_links_statically)
  try_compile(archive_links_statically ${PROJECT_BINARY_DIR} ${CMAKE_CURRENT_LIST_DIR}/libarchive_probe.cpp
    CMAKE_FLAGS "-DINCLUDE_DIRECTORIES=${PROJECT_SOURCE_DIR};${archive_INCLUDE_DIRS}" LINK_LIBRARIES ${archive_parts})
endif()

add_library(archive::archive INTERFACE IMPORTED)
if(archive_links_statically AND NOT KPROF_SHARED_LIBARCHIVE)
  target_include_directories(archive::archive INTERFACE ${archive_INCLUDE_DIRS})
  target_link_libraries(archive::archive INTERFACE ${archive_parts})
else()
  target_link_libraries(archive::archive INTERFACE PkgConfig::archive)
endif()

# Makes iconv::iconv. conda's libarchive brings GNU libiconv, whose header then hides that of the C library.
add_library(iconv::iconv INTERFACE IMPORTED)
if(EXISTS ${archive_INCLUDEDIR}/iconv.h AND EXISTS ${archive_LIBDIR}/libiconv.so)
  target_link_libraries(iconv::iconv INTERFACE ${archive_LIBDIR}/libiconv.so)
endif()
