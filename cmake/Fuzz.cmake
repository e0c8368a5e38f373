# The fuzzers of plait's parsers, which need Clang. `make fuzz` builds and runs them.
if(NOT CMAKE_CXX_COMPILER_ID MATCHES "Clang")
  message(FATAL_ERROR "PLAIT_FUZZ needs Clang. Configure with -DCMAKE_CXX_COMPILER=clang++.")
endif()
target_compile_options(plait PUBLIC -fsanitize=address,fuzzer-no-link)
# The allocator gives AddressSanitizer exact blocks if it sees this, which only GCC defines.
target_compile_definitions(plait PUBLIC __SANITIZE_ADDRESS__=1 _GLIBCXX_ASSERTIONS)

file(GLOB fuzzers CONFIGURE_DEPENDS tests/fuzz/*_fuzzer.cpp)
foreach(source ${fuzzers})
  cmake_path(GET source STEM fuzzer)
  add_executable(${fuzzer} ${source})
  target_include_directories(${fuzzer} PRIVATE tests)
  target_link_libraries(${fuzzer} PRIVATE plait_internal plait_format ${plait_libraries})
  target_link_options(${fuzzer} PRIVATE -fsanitize=address,fuzzer)
endforeach()
target_sources(loader_fuzzer PRIVATE tests/fuzz/loader_mutator.cpp)
