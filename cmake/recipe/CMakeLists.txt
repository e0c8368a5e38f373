# Builds a fetched library that has no CMake project. The last of FILES is its header.
cmake_minimum_required(VERSION 3.22)
project(recipe LANGUAGES C CXX)

separate_arguments(FILES)
list(TRANSFORM FILES PREPEND "${ROOT}/")
list(POP_BACK FILES header)
cmake_path(GET header PARENT_PATH headers)

add_library(${LIBRARY} STATIC ${FILES})
target_include_directories(${LIBRARY} PRIVATE "${headers}")
install(TARGETS ${LIBRARY})
cmake_path(GET HEADER PARENT_PATH folder)
install(FILES "${header}" DESTINATION "include/${folder}")
