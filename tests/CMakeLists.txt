file(GLOB_RECURSE test_sources CONFIGURE_DEPENDS *_test.cpp)
# The simulator is a project of its own.
list(FILTER test_sources EXCLUDE REGEX "/tests/simulator/")
add_executable(plait_tests ${test_sources})
target_include_directories(plait_tests PRIVATE .)
target_link_libraries(plait_tests PRIVATE plait_internal plait_format plait_googletest)
# The tests take longer to optimise than to run.
target_compile_options(plait_tests PRIVATE -O0)
plait_unite(plait_tests ${test_sources})
if(NOT PLAIT_UNITY)
  target_precompile_headers(plait_tests PRIVATE support.h)
endif()

# Results must be right with fewer workers than cores, and with more.
foreach(threads 1 3)
  add_test(NAME plait_tests_${threads}_threads COMMAND plait_tests --gtest_brief=1)
  set_tests_properties(plait_tests_${threads}_threads PROPERTIES
    ENVIRONMENT PLAIT_NUM_THREADS=${threads})
endforeach()
