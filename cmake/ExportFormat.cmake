# What src/export/ needs: FlatBuffers and xxHash. Only their headers are used, so any machine's
# will do when cross-compiling, and there is nothing to link.
find_program(PLAIT_FLATC flatc NO_CMAKE_FIND_ROOT_PATH)
find_path(PLAIT_FLATBUFFERS_INCLUDE_DIR flatbuffers/flatbuffers.h NO_CMAKE_FIND_ROOT_PATH)
find_path(PLAIT_XXHASH_INCLUDE_DIR xxhash.h NO_CMAKE_FIND_ROOT_PATH)
if(NOT PLAIT_FLATC OR NOT PLAIT_FLATBUFFERS_INCLUDE_DIR OR NOT PLAIT_XXHASH_INCLUDE_DIR)
  message(FATAL_ERROR "plait needs FlatBuffers 2 and xxHash 0.8. On Debian or Ubuntu, run: "
    "apt-get install flatbuffers-compiler libflatbuffers-dev libxxhash-dev")
endif()

# The header is made now, not in the build, so that clang-tidy finds it in a folder never built.
set(schema "${PROJECT_SOURCE_DIR}/src/export/format.fbs")
set(generated "${PROJECT_BINARY_DIR}/generated")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${schema}")
execute_process(COMMAND "${PLAIT_FLATC}" --cpp --gen-object-api -o "${generated}/new" "${schema}"
  COMMAND_ERROR_IS_FATAL ANY)
file(COPY_FILE "${generated}/new/format_generated.h" "${generated}/format_generated.h"
  ONLY_IF_DIFFERENT)

set(plait_format_headers
  "${generated}" "${PLAIT_FLATBUFFERS_INCLUDE_DIR}" "${PLAIT_XXHASH_INCLUDE_DIR}")
target_include_directories(plait SYSTEM PRIVATE ${plait_format_headers})
