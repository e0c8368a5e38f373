# Most of the time to compile or lint a file goes on the standard headers. With PLAIT_UNITY the
# files of a layer share one unit, so names in their anonymous namespaces must differ.
function(plait_unite target)
  if(NOT PLAIT_UNITY)
    return()
  endif()
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
  foreach(source ${ARGN})
    cmake_path(RELATIVE_PATH source BASE_DIRECTORY "${PROJECT_SOURCE_DIR}" OUTPUT_VARIABLE path)
    # Kernels spend their time in the optimiser, and Highway includes some files many times.
    if(NOT path MATCHES "^src/backends/cpu/(kernels|simd)/")
      # Eigen's files have options of their own. Any other subfolder joins its layer.
      string(REGEX MATCH "^[a-z]+/(backends/cpu/numerics/|backends/[a-z]+/|[a-z]+/)?" group "${path}")
      string(MAKE_C_IDENTIFIER "${group}" group)
      set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
    endif()
  endforeach()
endfunction()
