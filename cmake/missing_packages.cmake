# Ends the configuration with the commands that install the two lists of packages.
function(kprof_stop_for_packages problem debian conda)
  list(JOIN debian " " debian)
  list(JOIN conda " " conda)
  # CMake does not wrap indented lines.
  message(FATAL_ERROR "${problem}.\n"
    "On Debian or Ubuntu:\n  apt-get install ${debian}\n"
    "Without root, in an active conda environment:\n  conda install -c conda-forge ${conda}\n")
endfunction()
