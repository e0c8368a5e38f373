# For builds that only run the tests, given as CMAKE_PROJECT_plait_INCLUDE. The tests spend their
# time in the kernels, and the rest compiles faster if it is not optimised.
file(GLOB kernel_sources CONFIGURE_DEPENDS
  "${PROJECT_SOURCE_DIR}/src/backends/cpu/kernels/*.cpp"
  "${PROJECT_SOURCE_DIR}/src/backends/cpu/simd/*.cpp")
set_source_files_properties(${kernel_sources} PROPERTIES COMPILE_OPTIONS -O1)
