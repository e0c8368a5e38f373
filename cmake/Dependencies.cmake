# Each library is taken from the system if it is there, and otherwise built from a pinned release.
include(FetchContent)
if(POLICY CMP0135)
  cmake_policy(SET CMP0135 NEW)
endif()

function(plait_fetch name debian_package url sha256)
  # FetchContent could download it too, but its failure would not say what to install.
  set(archive "${CMAKE_BINARY_DIR}/downloads/${name}-${sha256}.tar.gz")
  if(NOT EXISTS "${archive}")
    file(DOWNLOAD "${url}" "${archive}.part" STATUS status TLS_VERIFY ON TIMEOUT 120)
    list(POP_FRONT status code)
    if(NOT code EQUAL 0)
      message(FATAL_ERROR "plait needs ${name}. It is not installed, and downloading ${url} "
        "failed: ${status}. On Debian or Ubuntu, run: apt-get install ${debian_package}")
    endif()
    file(RENAME "${archive}.part" "${archive}")
  endif()
  # Naming a directory that is not there only unpacks. Adding the library with EXCLUDE_FROM_ALL
  # then keeps its install rules out of the wheel.
  FetchContent_Declare(${name} URL "${archive}" URL_HASH SHA256=${sha256} SOURCE_SUBDIR none)
  FetchContent_MakeAvailable(${name})
  set(CMAKE_POLICY_DEFAULT_CMP0077 NEW)
  set(BUILD_TESTING OFF)
  set(BUILD_SHARED_LIBS OFF)
  if(EXISTS "${${name}_SOURCE_DIR}/CMakeLists.txt")
    add_subdirectory("${${name}_SOURCE_DIR}" "${${name}_BINARY_DIR}" EXCLUDE_FROM_ALL)
  endif()
  set(${name}_SOURCE_DIR "${${name}_SOURCE_DIR}" PARENT_SCOPE)
endfunction()

find_package(Threads REQUIRED)

find_package(hwy 1.0.3 QUIET)
if(NOT hwy_FOUND)
  foreach(part CONTRIB EXAMPLES INSTALL TESTS)
    set(HWY_ENABLE_${part} OFF CACHE BOOL "")
  endforeach()
  plait_fetch(highway libhwy-dev https://github.com/google/highway/archive/1.0.3.tar.gz
    566fc77315878473d9a6bd815f7de78c73734acdcb745c3dde8579560ac5440e)
  if(NOT TARGET hwy::hwy)
    add_library(hwy::hwy ALIAS hwy)
  endif()
endif()

find_package(fmt 9 QUIET)
if(NOT fmt_FOUND)
  plait_fetch(fmt libfmt-dev https://github.com/fmtlib/fmt/archive/9.1.0.tar.gz
    5dea48d1fcddc3ec571ce2058e13910a0d4a6bab4cc09a809d8b1dd1c88ae6f2)
elseif(CMAKE_CXX_COMPILER_ID MATCHES "Clang")
  # Clang 14 and GCC, which built the system's fmt, mangle one of its functions differently.
  add_compile_definitions(FMT_HEADER_ONLY)
endif()

# FarmHash has no CMake files. The pinned revision is its last, and the one that TensorFlow uses.
find_path(FARMHASH_INCLUDE_DIR farmhash.h)
find_library(FARMHASH_LIBRARY farmhash)
if(FARMHASH_INCLUDE_DIR AND FARMHASH_LIBRARY)
  add_library(plait_farmhash INTERFACE)
  target_include_directories(plait_farmhash SYSTEM INTERFACE
    "$<BUILD_INTERFACE:${FARMHASH_INCLUDE_DIR}>")
  target_link_libraries(plait_farmhash INTERFACE "${FARMHASH_LIBRARY}")
else()
  plait_fetch(farmhash libfarmhash-dev
    https://github.com/google/farmhash/archive/0d859a811870d10f53a594927d0d0b97573ad06d.tar.gz
    18392cf0736e1d62ecbb8d695c31496b6507859e8c75541d7ad0ba092dc52115)
  add_library(plait_farmhash STATIC EXCLUDE_FROM_ALL "${farmhash_SOURCE_DIR}/src/farmhash.cc")
  target_include_directories(plait_farmhash SYSTEM PUBLIC "${farmhash_SOURCE_DIR}/src")
endif()

find_package(Eigen3 3.4 CONFIG QUIET)
if(NOT Eigen3_FOUND)
  message(FATAL_ERROR "plait needs Eigen 3.4. On Debian or Ubuntu, run: "
    "apt-get install libeigen3-dev")
endif()

# The libraries for files, images and text come only from the system, which keeps them patched.
add_library(plait_formats INTERFACE)
function(plait_require debian_package header library)
  string(MAKE_C_IDENTIFIER "PLAIT_${debian_package}" name)
  find_path(${name}_HEADERS ${header})
  if(library)
    find_library(${name}_LIBRARY ${library})
  endif()
  if(NOT ${name}_HEADERS OR (library AND NOT ${name}_LIBRARY))
    message(FATAL_ERROR "plait needs ${header}. On Debian or Ubuntu, run: "
      "apt-get install ${debian_package}")
  endif()
  target_include_directories(plait_formats SYSTEM INTERFACE "$<BUILD_INTERFACE:${${name}_HEADERS}>")
  target_link_libraries(plait_formats INTERFACE ${${name}_LIBRARY})
endfunction()
plait_require(libjpeg-dev jpeglib.h jpeg)
plait_require(libpng-dev png.h png)
plait_require(libutf8proc-dev utf8proc.h utf8proc)
plait_require(libisal-dev isa-l/crc.h isal)
plait_require(libprotozero-dev protozero/pbf_reader.hpp "")
plait_require(zlib1g-dev zlib.h z)
plait_require(libre2-dev re2/re2.h re2)

if(PLAIT_BUILD_TESTS)
  find_package(GTest CONFIG QUIET)
  if(NOT TARGET GTest::gmock)
    plait_fetch(googletest "libgtest-dev libgmock-dev"
      https://github.com/google/googletest/archive/refs/tags/v1.14.0.tar.gz
      8ad598c73ad796e0d8280b082cebd82a630d73e73cd3c70057938a6501bba5d7)
  endif()
endif()
