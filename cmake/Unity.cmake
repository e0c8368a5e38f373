# Most of the time to compile or lint a file goes on the standard headers. With PLAIT_UNITY the
# files of a folder share one unit, so names in their anonymous namespaces must differ.
function(plait_unite target)
  if(NOT PLAIT_UNITY)
    return()
  endif()
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
  foreach(source ${ARGN})
    cmake_path(GET source PARENT_PATH folder)
    cmake_path(GET folder FILENAME group)
    # Kernels spend their time in the optimiser, and Highway includes some files many times.
    if(NOT source MATCHES "/src/cpu/[^/]*$")
      set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
    endif()
  endforeach()
endfunction()
