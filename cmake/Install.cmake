# `cmake --install`: the library, its headers, and the files that `find_package(plait)` reads.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

# A wheel, or a project that has plait as a subdirectory, gets them only with `--component plait`.
set(component COMPONENT plait)
if(PLAIT_BUILD_PYTHON OR NOT PROJECT_IS_TOP_LEVEL)
  list(APPEND component EXCLUDE_FROM_ALL)
endif()

# The library is static, so a program that links it must find what it uses.
set(packages "")
foreach(name ${fetched_libraries})
  if(plait_${name} IN_LIST plait_libraries AND (plait_${name}_LIBRARY OR plait_${name}_PACKAGE))
    string(APPEND packages " ${plait_${name}_DEBIAN}")
  endif()
endforeach()
if(packages)
  install(CODE "message(FATAL_ERROR \"To install plait, install its libraries first and configure \
a new build folder. On Debian or Ubuntu, run: apt-get install${packages}\")" ${component})
  return()
endif()

set(package_dir "${CMAKE_INSTALL_LIBDIR}/cmake/plait")
install(TARGETS plait ${plait_libraries} EXPORT plait_targets
  ARCHIVE ${component} INCLUDES DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}")
install(DIRECTORY include/plait TYPE INCLUDE ${component})
install(EXPORT plait_targets NAMESPACE plait:: FILE plait-targets.cmake
  DESTINATION "${package_dir}" ${component})
write_basic_package_version_file(plait-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES cmake/plait-config.cmake "${PROJECT_BINARY_DIR}/plait-config-version.cmake"
  DESTINATION "${package_dir}" ${component})
