# The programs that cpp_library.py times. They use an installed plait.
cmake_minimum_required(VERSION 3.22)
project(plait_benchmarks LANGUAGES CXX)

find_package(plait REQUIRED)
add_executable(one_row one_row.cpp)
target_link_libraries(one_row PRIVATE plait::plait)
add_subdirectory(../../examples/cpp examples)
