# Takes a library from the system, or else builds a pinned release of it while CMake configures.
# Either way it is then found by the same search, and becomes the target plait_<name>.
option(PLAIT_FETCH "Download the libraries that are not installed" ON)
set(PLAIT_ARCHIVES "${PROJECT_BINARY_DIR}/downloads" CACHE PATH
  "Where downloaded libraries are kept. One that is there already is not downloaded")

set(fetched_root "${PROJECT_BINARY_DIR}/fetched")
set(declared_libraries "")

#   DEBIAN   the packages that have it
#   PACKAGE  what find_package takes, and TARGET what that defines. Or else:
#   HEADER   a header of it, with LIBRARY and PROGRAM if it has them
#   URL, SHA256  the release
#   OPTIONS  what its own CMake project is configured with. With none, it is only headers
#   RECIPE   its sources and its header, if it has no such project
macro(plait_declare name)
  cmake_parse_arguments(plait_${name} "" "DEBIAN;TARGET;HEADER;LIBRARY;PROGRAM;URL;SHA256"
    "PACKAGE;OPTIONS;RECIPE" ${ARGN})
  list(APPEND declared_libraries ${name})
endmacro()

# Sets `found`. Further arguments say where to search. A macro, so that a package's variables stay.
macro(plait_find name)
  set(found TRUE)
  if(plait_${name}_PACKAGE)
    list(GET plait_${name}_PACKAGE 0 package)
    find_package(${plait_${name}_PACKAGE} CONFIG QUIET ${ARGN})
    set(found ${${package}_FOUND})
  endif()
  foreach(part HEADER LIBRARY PROGRAM)
    if(plait_${name}_${part})
      string(REPLACE HEADER path kind ${part})
      string(TOUPPER "PLAIT_${name}_${part}" result)
      cmake_language(CALL find_${kind} ${result} ${plait_${name}_${part}}
        PATH_SUFFIXES eigen3 include lib bin ${ARGN})
      if(NOT ${result})
        set(found FALSE)
      endif()
    endif()
  endforeach()
endmacro()

# Drops from CMake's cache what earlier searches found below `root`.
function(plait_forget name root)
  string(TOUPPER PLAIT_${name} prefix)
  list(POP_FRONT plait_${name}_PACKAGE package)
  foreach(entry ${prefix}_HEADER ${prefix}_LIBRARY ${prefix}_PROGRAM ${package}_DIR)
    cmake_path(IS_PREFIX root "${${entry}}" is_below)
    if(is_below)
      unset(${entry} CACHE)
    endif()
  endforeach()
endfunction()

# Unpacks the release into `source`, or sets `failure` to why it could not.
function(plait_download name source)
  cmake_path(GET plait_${name}_URL FILENAME file)
  set(archive "${PLAIT_ARCHIVES}/${name}-${file}")
  if(NOT EXISTS "${archive}")
    if(NOT PLAIT_FETCH)
      set(failure "PLAIT_FETCH is off" PARENT_SCOPE)
      return()
    endif()
    message(STATUS "Downloading ${plait_${name}_URL}")
    file(DOWNLOAD "${plait_${name}_URL}" "${archive}.part" STATUS status TLS_VERIFY ON
      INACTIVITY_TIMEOUT 30)
    list(POP_FRONT status code)
    if(NOT code EQUAL 0)
      file(REMOVE "${archive}.part")
      set(failure "downloading ${plait_${name}_URL} failed: ${status}" PARENT_SCOPE)
      return()
    endif()
    file(RENAME "${archive}.part" "${archive}")
  endif()
  file(SHA256 "${archive}" hash)
  if(NOT hash STREQUAL plait_${name}_SHA256)
    set(failure "${archive} is not the pinned release, by its SHA-256. Delete it" PARENT_SCOPE)
    return()
  endif()
  file(REMOVE_RECURSE "${source}.part")
  file(ARCHIVE_EXTRACT INPUT "${archive}" DESTINATION "${source}.part")
  file(GLOB top "${source}.part/*")
  file(RENAME "${top}" "${source}")
endfunction()

function(plait_build name source)
  if(EXISTS "${source}.installed" OR NOT (plait_${name}_OPTIONS OR plait_${name}_RECIPE))
    return()
  endif()
  message(STATUS "Building ${name}, which is not installed")
  set(project "${source}")
  set(options ${plait_${name}_OPTIONS})
  if(plait_${name}_RECIPE)
    set(project "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/recipe")
    list(JOIN plait_${name}_RECIPE " " files)
    set(options "-DROOT=${source}" "-DFILES=${files}" -DLIBRARY=${plait_${name}_LIBRARY}
      -DHEADER=${plait_${name}_HEADER})
  endif()
  foreach(setting CXX_COMPILER CXX_COMPILER_LAUNCHER MAKE_PROGRAM TOOLCHAIN_FILE)
    list(APPEND options "-DCMAKE_${setting}=${CMAKE_${setting}}")
  endforeach()
  execute_process(
    COMMAND "${CMAKE_COMMAND}" -S "${project}" -B "${source}.build" -G "${CMAKE_GENERATOR}"
      --log-level=WARNING --no-warn-unused-cli -Wno-dev -Wno-deprecated ${options}
      -DCMAKE_BUILD_TYPE=Release -DCMAKE_POSITION_INDEPENDENT_CODE=ON -DBUILD_SHARED_LIBS=OFF
      -DBUILD_TESTING=OFF -DCMAKE_POLICY_VERSION_MINIMUM=3.10 -DCMAKE_INSTALL_LIBDIR=lib
      "-DCMAKE_INSTALL_PREFIX=${fetched_root}" -DCMAKE_INSTALL_MESSAGE=NEVER
      "-DCMAKE_PREFIX_PATH=${fetched_root};${CMAKE_PREFIX_PATH}"
    COMMAND_ERROR_IS_FATAL ANY)
  execute_process(COMMAND "${CMAKE_COMMAND}" --build "${source}.build" --config Release
    --target install COMMAND_ERROR_IS_FATAL ANY)
  file(TOUCH "${source}.installed")
endfunction()

# Defines the target of each declared library, and lists in `fetched_libraries` those that the
# system lacks. If any cannot be had, one message names them all before the first is built.
macro(plait_provide_libraries)
  set(fetched_libraries "")
  set(missing "")
  set(missing_packages "")
  foreach(name ${declared_libraries})
    string(SUBSTRING ${plait_${name}_SHA256} 0 8 pin)
    set(plait_${name}_source "${fetched_root}/sources/${name}-${pin}")
    set(found FALSE)
    if(NOT EXISTS "${plait_${name}_source}")
      # An earlier pin's release is not the system's.
      plait_forget(${name} "${fetched_root}")
      plait_find(${name})
    endif()
    if(NOT found)
      list(APPEND fetched_libraries ${name})
      set(failure "")
      if(NOT EXISTS "${plait_${name}_source}")
        plait_download(${name} "${plait_${name}_source}")
      endif()
      if(failure)
        string(APPEND missing "  ${name}: ${failure}.\n")
        string(APPEND missing_packages " ${plait_${name}_DEBIAN}")
      endif()
    endif()
  endforeach()
  if(missing)
    message(FATAL_ERROR "plait needs these libraries, which are not installed:\n${missing}"
      "On Debian or Ubuntu, run:\n  apt-get install${missing_packages}")
  endif()

  foreach(name ${declared_libraries})
    string(TOUPPER PLAIT_${name} prefix)
    if(name IN_LIST fetched_libraries)
      plait_build(${name} "${plait_${name}_source}")
      # The system may have had a part of it, of another version.
      plait_forget(${name} "/")
      plait_find(${name} PATHS "${fetched_root}" "${plait_${name}_source}" NO_DEFAULT_PATH
        NO_CMAKE_FIND_ROOT_PATH REQUIRED)
    endif()
    add_library(plait_${name} INTERFACE)
    target_link_libraries(plait_${name} INTERFACE ${plait_${name}_TARGET} ${${prefix}_LIBRARY})
    if(plait_${name}_HEADER)
      target_include_directories(plait_${name} SYSTEM INTERFACE
        "$<BUILD_INTERFACE:${${prefix}_HEADER}>")
    endif()
  endforeach()
endmacro()
