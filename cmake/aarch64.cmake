# Cross-compiles for aarch64 with Debian's toolchain, and runs the tests under QEMU. The libraries
# are in the folder `sysroot` of the build directory, where scripts/unpack-packages puts them.
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(CMAKE_CXX_COMPILER aarch64-linux-gnu-g++)

set(CMAKE_FIND_ROOT_PATH "${CMAKE_BINARY_DIR}/sysroot")
set(CMAKE_CXX_FLAGS_INIT "-Wno-psabi -isystem ${CMAKE_FIND_ROOT_PATH}/usr/include/aarch64-linux-gnu")
foreach(kind INCLUDE LIBRARY PACKAGE)
  set(CMAKE_FIND_ROOT_PATH_MODE_${kind} ONLY)
endforeach()
set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)

set(CMAKE_CROSSCOMPILING_EMULATOR qemu-aarch64 -cpu neoverse-n1 -L /usr/aarch64-linux-gnu)
