# The loader's fuzzer, which needs Clang. `make fuzz` builds and runs it.
if(NOT CMAKE_CXX_COMPILER_ID MATCHES "Clang")
  message(FATAL_ERROR "PLAIT_FUZZ needs Clang. Configure with -DCMAKE_CXX_COMPILER=clang++.")
endif()
target_compile_options(plait PUBLIC -fsanitize=address,fuzzer-no-link)
# The allocator gives AddressSanitizer exact blocks if it sees this, which only GCC defines.
target_compile_definitions(plait PUBLIC __SANITIZE_ADDRESS__=1 _GLIBCXX_ASSERTIONS)

file(GLOB fuzz_sources CONFIGURE_DEPENDS tests/fuzz/*.cpp)
add_executable(fuzz_loader ${fuzz_sources})
target_include_directories(fuzz_loader PRIVATE tests)
target_include_directories(fuzz_loader SYSTEM PRIVATE ${plait_format_headers})
target_link_libraries(fuzz_loader PRIVATE plait_internal)
target_link_options(fuzz_loader PRIVATE -fsanitize=address,fuzzer)
