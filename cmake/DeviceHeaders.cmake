# NVRTC compiles the GPU's kernels when they are first used, so the library carries their text. The
# list is made now, not in the build, so that clang-tidy finds it in a folder never built.
set(root "${PROJECT_SOURCE_DIR}/src")
file(GLOB device_headers CONFIGURE_DEPENDS RELATIVE "${root}" "${root}/backends/cuda/device/*")
set(entries "")
foreach(name ${device_headers} core/half.h core/opcode_list.h core/scalar_ops.h)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${root}/${name}")
  file(READ "${root}/${name}" text)
  string(APPEND entries "{\"${name}\", R\"header(${text})header\"},\n")
endforeach()
file(WRITE "${generated}/new/device_headers.inc" "${entries}")
file(COPY_FILE "${generated}/new/device_headers.inc" "${generated}/device_headers.inc"
  ONLY_IF_DIFFERENT)
