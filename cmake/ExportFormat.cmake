# The reader and writer of exported files, from their schema. The header is made now, not in the
# build, so that clang-tidy finds it in a folder never built.
set(schema "${PROJECT_SOURCE_DIR}/src/export/format.fbs")
set(generated "${PROJECT_BINARY_DIR}/generated")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${schema}")
execute_process(
  COMMAND "${PLAIT_FLATBUFFERS_PROGRAM}" --cpp --gen-object-api -o "${generated}/new" "${schema}"
  COMMAND_ERROR_IS_FATAL ANY)
file(COPY_FILE "${generated}/new/format_generated.h" "${generated}/format_generated.h"
  ONLY_IF_DIFFERENT)

target_include_directories(plait SYSTEM PRIVATE "${generated}")
# For tests that write such files by hand.
add_library(plait_format INTERFACE)
target_include_directories(plait_format SYSTEM INTERFACE "${generated}")
target_link_libraries(plait_format INTERFACE plait_flatbuffers plait_xxhash)
