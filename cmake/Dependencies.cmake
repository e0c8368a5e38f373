# The C++ libraries that plait uses. FindOrFetch.cmake says what each field means.
include("${CMAKE_CURRENT_LIST_DIR}/FindOrFetch.cmake")

plait_declare(highway DEBIAN libhwy-dev PACKAGE hwy 1.0.3 TARGET hwy::hwy
  URL https://github.com/google/highway/archive/refs/tags/1.2.0.tar.gz
  SHA256 7e0be78b8318e8bdbf6fa545d2ecb4c90f947df03f7aadc42c1967f019e63343
  OPTIONS -DHWY_ENABLE_CONTRIB=OFF -DHWY_ENABLE_EXAMPLES=OFF -DHWY_ENABLE_TESTS=OFF)
plait_declare(fmt DEBIAN libfmt-dev PACKAGE fmt 9 TARGET fmt::fmt
  URL https://github.com/fmtlib/fmt/archive/9.1.0.tar.gz
  SHA256 5dea48d1fcddc3ec571ce2058e13910a0d4a6bab4cc09a809d8b1dd1c88ae6f2
  OPTIONS -DFMT_DOC=OFF -DFMT_TEST=OFF)
plait_declare(eigen DEBIAN libeigen3-dev HEADER unsupported/Eigen/SpecialFunctions
  URL https://gitlab.com/libeigen/eigen/-/archive/3.4.0/eigen-3.4.0.tar.bz2
  SHA256 b4c198460eba6f28d34894e3a5710998818515104d6e74e5cc331ce31e46e626)
plait_declare(flatbuffers DEBIAN "flatbuffers-compiler libflatbuffers-dev"
  HEADER flatbuffers/flatbuffers.h PROGRAM flatc
  URL https://github.com/google/flatbuffers/archive/v23.5.26.tar.gz
  SHA256 1cce06b17cddd896b6d73cc047e36a254fb8df4d7ea18a46acf16c4c0cd3f3f3
  # flatc runs once, so optimising it would only add minutes.
  OPTIONS -DFLATBUFFERS_BUILD_TESTS=OFF -DFLATBUFFERS_BUILD_FLATLIB=OFF -DCMAKE_CXX_FLAGS_RELEASE=)
plait_declare(xxhash DEBIAN libxxhash-dev HEADER xxhash.h
  URL https://github.com/Cyan4973/xxHash/archive/v0.8.3.tar.gz
  SHA256 aae608dfe8213dfd05d909a57718ef82f30722c392344583d3f39050c7f29a80)
# Its last revision, and the one that TensorFlow hashes with.
plait_declare(farmhash DEBIAN libfarmhash-dev HEADER farmhash.h LIBRARY farmhash
  URL https://github.com/google/farmhash/archive/0d859a811870d10f53a594927d0d0b97573ad06d.tar.gz
  SHA256 18392cf0736e1d62ecbb8d695c31496b6507859e8c75541d7ad0ba092dc52115
  RECIPE src/farmhash.cc src/farmhash.h)
plait_declare(zlib DEBIAN zlib1g-dev HEADER zlib.h LIBRARY z
  URL https://gnupg.org/ftp/gcrypt/zlib/zlib-1.3.2.tar.gz
  SHA256 bb329a0a2cd0274d05519d61c667c062e06990d72e125ee2dfa8de64f0119d16
  OPTIONS -DZLIB_BUILD_SHARED=OFF -DZLIB_BUILD_TESTING=OFF)
plait_declare(png DEBIAN libpng-dev HEADER png.h LIBRARY png
  URL https://downloads.sourceforge.net/project/libpng/libpng16/1.6.59/libpng-1.6.59.tar.gz
  SHA256 86a3e4b501f7f50e392c4e456ea158893e9a595b1c63eb88c7bb9f6cf8772dad
  OPTIONS -DPNG_SHARED=OFF -DPNG_TESTS=OFF -DPNG_TOOLS=OFF)
plait_declare(jpeg DEBIAN libjpeg-dev HEADER jpeglib.h LIBRARY jpeg
  URL https://github.com/libjpeg-turbo/libjpeg-turbo/archive/3.1.3.tar.gz
  SHA256 3a13a5ba767dc8264bc40b185e41368a80d5d5f945944d1dbaa4b2fb0099f4e5
  OPTIONS -DENABLE_SHARED=OFF -DWITH_TURBOJPEG=OFF -DWITH_TOOLS=OFF -DWITH_TESTS=OFF)
# Only its checksum is used. The recipe takes the portable one, since the fast one needs NASM.
plait_declare(isal DEBIAN libisal-dev HEADER isa-l/crc.h LIBRARY isal
  URL https://github.com/intel/isa-l/archive/refs/tags/v2.31.1.tar.gz
  SHA256 e1d5573a4019738243b568ab1e1422e6ab7557c5cae33cc8686944d327ad6bb4
  RECIPE crc/crc_base.c crc/crc64_base.c crc/crc_base_aliases.c include/crc.h)
plait_declare(protozero DEBIAN libprotozero-dev HEADER protozero/pbf_reader.hpp
  URL https://github.com/mapbox/protozero/archive/refs/tags/v1.8.1.tar.gz
  SHA256 6c7a896f1dc08435e8cd4f3780ff688cd0bfce6890599b755f6f3cb36398dc25)
# The last release that does not need Abseil.
plait_declare(re2 DEBIAN libre2-dev HEADER re2/re2.h LIBRARY re2
  URL https://github.com/google/re2/archive/2023-03-01.tar.gz
  SHA256 7a9a4824958586980926a300b4717202485c4b4115ac031822e29aa4ef207e48
  OPTIONS -DRE2_BUILD_TESTING=OFF)
plait_declare(utf8proc DEBIAN libutf8proc-dev HEADER utf8proc.h LIBRARY utf8proc
  URL https://github.com/JuliaStrings/utf8proc/archive/v2.11.3.tar.gz
  SHA256 abfed50b6d4da51345713661370290f4f4747263ee73dc90356299dfc7990c78
  OPTIONS -DUTF8PROC_ENABLE_TESTING=OFF)
list(TRANSFORM declared_libraries PREPEND plait_ OUTPUT_VARIABLE plait_libraries)

if(PLAIT_BUILD_TESTS)
  plait_declare(googletest DEBIAN "libgtest-dev libgmock-dev" PACKAGE GTest TARGET GTest::gmock_main
    URL https://github.com/google/googletest/archive/refs/tags/v1.14.0.tar.gz
    SHA256 8ad598c73ad796e0d8280b082cebd82a630d73e73cd3c70057938a6501bba5d7
    OPTIONS -DINSTALL_GTEST=ON)
endif()

find_package(Threads REQUIRED)
plait_provide_libraries()
# A static libpng must come before zlib.
target_link_libraries(plait_png INTERFACE plait_zlib)
if(CMAKE_CXX_COMPILER_ID MATCHES "Clang")
  # Clang 14 and GCC, which built the system's fmt, mangle one of its functions differently.
  add_compile_definitions(FMT_HEADER_ONLY)
endif()
