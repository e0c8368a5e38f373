cmake_minimum_required(VERSION 3.22)
project(plait VERSION 0.1.0 LANGUAGES CXX)

option(PLAIT_BUILD_TESTS "Build the C++ tests" OFF)
option(PLAIT_BUILD_PYTHON "Build the Python extension" OFF)
option(PLAIT_UNITY "Compile each layer as one unit: faster from scratch, slower after an edit" ON)
option(PLAIT_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(PLAIT_FUZZ "Build the fuzzers, with Clang" OFF)

if(NOT CMAKE_BUILD_TYPE AND PROJECT_IS_TOP_LEVEL)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

find_program(PLAIT_CCACHE ccache)
if(PLAIT_CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  set(CMAKE_CXX_COMPILER_LAUNCHER "${PLAIT_CCACHE}")
endif()

include(cmake/Supported.cmake)
include(cmake/Dependencies.cmake)
include(cmake/Unity.cmake)

add_compile_options(-Wall -Wextra -Wno-missing-field-initializers)
if(PLAIT_SANITIZE)
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all)
  add_compile_definitions(_GLIBCXX_ASSERTIONS)
  add_link_options(-fsanitize=address,undefined)
endif()

file(GLOB_RECURSE plait_sources CONFIGURE_DEPENDS src/*.cpp)
add_library(plait STATIC ${plait_sources})
add_library(plait::plait ALIAS plait)
plait_unite(plait ${plait_sources})
target_compile_features(plait PUBLIC cxx_std_20)
target_include_directories(plait PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
  PRIVATE src)
target_link_libraries(plait PRIVATE ${plait_libraries} Threads::Threads ${CMAKE_DL_LIBS})
# No contraction: a product and a sum round the same way whether or not they share a loop.
target_compile_options(plait PRIVATE -ffp-contract=off -fno-math-errno -fno-trapping-math)
set_source_files_properties(src/core/counters.cpp PROPERTIES
  COMPILE_DEFINITIONS PLAIT_VERSION="${PROJECT_VERSION}")
# The structures in libjpeg's private header differ between versions, so no other copy of it will do.
if(EXISTS "${PLAIT_JPEG_HEADER}/jpegint.h")
  target_compile_definitions(plait PRIVATE PLAIT_HAS_JPEG_MODULES)
endif()
# Eigen's templates take minutes to compile with sanitizers, or with every optimisation.
file(GLOB eigen_sources src/backends/cpu/numerics/*.cpp)
set_source_files_properties(${eigen_sources} PROPERTIES
  COMPILE_OPTIONS "-O1;-g0;-fno-sanitize=all;-DNDEBUG")
# GCC would otherwise sort the interleaved work on several vectors back into one chain after another.
set_source_files_properties(src/backends/cpu/simd/math.cpp PROPERTIES
  COMPILE_OPTIONS $<$<CXX_COMPILER_ID:GNU>:-fno-tree-ter>)
if(PLAIT_SANITIZE)
  # This one check makes unrolled kernels take ten times as long to compile.
  file(GLOB_RECURSE unrolled_sources src/backends/cpu/kernels/*.cpp src/backends/cpu/simd/*.cpp)
  set_property(SOURCE ${unrolled_sources} APPEND PROPERTY
    COMPILE_OPTIONS -fno-sanitize-address-use-after-scope)
endif()

# The private headers, for the bindings, the tests and the benchmarks.
add_library(plait_internal INTERFACE)
target_include_directories(plait_internal INTERFACE src)
target_link_libraries(plait_internal INTERFACE plait plait_fmt)

# A parent project that names no build type would get kernels that are many times slower.
target_compile_options(plait PRIVATE $<$<CONFIG:>:-O3>)
include(cmake/SimdTargets.cmake)
include(cmake/ExportFormat.cmake)
include(cmake/DeviceHeaders.cmake)
include(cmake/Install.cmake)
if(PLAIT_FUZZ)
  include(cmake/Fuzz.cmake)
endif()
if(PLAIT_BUILD_PYTHON)
  add_subdirectory(python/bindings)
endif()
if(PLAIT_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
