# The CUDA simulator and its tests. README.md describes them, and scripts/cuda.mk builds them.
cmake_minimum_required(VERSION 3.20)
project(plait_simulator LANGUAGES CXX)

set(CUDA_WHEELS "" CACHE PATH "The `nvidia` folder that CUDA's wheels install")
set(SIMULATOR_OUTPUT "${PROJECT_BINARY_DIR}" CACHE PATH "Where the library and driver_contract go")
option(SIMULATOR_TESTS "Build the tests, which need GoogleTest" ON)

include(CheckCXXCompilerFlag)
find_path(CUDA_INCLUDE cuda.h HINTS "${CUDA_WHEELS}/cuda_runtime/include" REQUIRED)
find_package(fmt REQUIRED)
find_package(Threads REQUIRED)
find_program(CCACHE ccache)
if(CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  set(CMAKE_CXX_COMPILER_LAUNCHER "${CCACHE}")
endif()

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers -Wno-unknown-pragmas)
include_directories("${PROJECT_SOURCE_DIR}")
include_directories(SYSTEM "${CUDA_INCLUDE}")

# A folder is one unit, since most of a small file's time would go on its headers.
function(add_folder target folder)
  file(GLOB sources CONFIGURE_DEPENDS "${folder}/*.cpp")
  target_sources(${target} PRIVATE ${sources})
  set_source_files_properties(${sources} PROPERTIES UNITY_GROUP ${folder})
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
endfunction()

add_library(cuda-simulator SHARED)
foreach(folder ptx decode machine driver)
  add_folder(cuda-simulator ${folder})
endforeach()
target_link_libraries(cuda-simulator PRIVATE fmt::fmt-header-only Threads::Threads ${CMAKE_DL_LIBS})
# A register is read as whatever type an instruction names, and no product may be fused with a sum.
target_compile_options(cuda-simulator PRIVATE -O3 -fno-strict-aliasing -ffp-contract=off
  -fno-math-errno -fno-trapping-math -fno-semantic-interposition)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  target_compile_options(cuda-simulator PRIVATE -march=x86-64-v3)
  # GCC would copy a register in 16-byte halves, and a 32-byte load of those stalls.
  check_cxx_compiler_flag(-mmove-max=256 SIMULATOR_WIDE_COPIES)
  if(SIMULATOR_WIDE_COPIES)
    target_compile_options(cuda-simulator PRIVATE -mmove-max=256 -mstore-max=256)
  endif()
endif()
target_link_options(cuda-simulator PRIVATE
  "LINKER:--version-script=${PROJECT_SOURCE_DIR}/exports.map" LINKER:--no-undefined
  LINKER:-z,nodelete)
set_target_properties(cuda-simulator PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${SIMULATOR_OUTPUT}")

if(NOT SIMULATOR_TESTS)
  return()
endif()

find_package(GTest REQUIRED)
enable_testing()

# It runs on machines that have only a driver, so it needs no library but the C library.
add_executable(driver_contract contract/driver_contract.cpp)
target_link_libraries(driver_contract PRIVATE GTest::gtest_main ${CMAKE_DL_LIBS})
target_link_options(driver_contract PRIVATE -static-libstdc++ -static-libgcc)
set_target_properties(driver_contract PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${SIMULATOR_OUTPUT}")
add_test(NAME driver_contract COMMAND driver_contract)
set_tests_properties(driver_contract PROPERTIES
  ENVIRONMENT "PLAIT_CUDA_DRIVER=$<TARGET_FILE:cuda-simulator>")

add_executable(simulator_tests)
add_folder(simulator_tests tests)
target_include_directories(simulator_tests SYSTEM PRIVATE "${CUDA_WHEELS}/cuda_nvrtc/include")
target_compile_definitions(simulator_tests PRIVATE
  NVRTC_PATH="${CUDA_WHEELS}/cuda_nvrtc/lib/libnvrtc.so.12"
  PTXAS_PATH="${CUDA_WHEELS}/cuda_nvcc/bin/ptxas"
  FIXTURES="${PROJECT_SOURCE_DIR}/tests/fixtures")
target_link_libraries(simulator_tests PRIVATE cuda-simulator GTest::gtest_main ${CMAKE_DL_LIBS})
add_test(NAME simulator_tests COMMAND simulator_tests)

# The PTX differs with the target and with NVRTC's version. A toolkit's NVRTC is tried if there is one.
set(arithmetic --gtest_filter=Maths.*:Kernels.*:Instructions.*)
add_test(NAME oldest_target COMMAND simulator_tests ${arithmetic})
set_tests_properties(oldest_target PROPERTIES ENVIRONMENT PLAIT_SIMULATOR_TEST_TARGET=75)
find_library(TOOLKIT_NVRTC nvrtc HINTS /usr/local/cuda/lib64)
if(TOOLKIT_NVRTC)
  add_test(NAME toolkit_nvrtc COMMAND simulator_tests ${arithmetic})
  set_tests_properties(toolkit_nvrtc PROPERTIES
    ENVIRONMENT "PLAIT_SIMULATOR_TEST_NVRTC=${TOOLKIT_NVRTC}")
endif()
