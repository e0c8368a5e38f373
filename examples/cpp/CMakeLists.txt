# A project of its own, which uses an installed plait. docs/cpp.md has the commands.
cmake_minimum_required(VERSION 3.22)
project(plait_examples LANGUAGES CXX)

find_package(plait REQUIRED)

foreach(example predict ragged_batches)
  add_executable(${example} ${example}.cpp)
  target_link_libraries(${example} PRIVATE plait::plait)
endforeach()
