# A toolchain file: builds for 64-bit Arm with Debian's cross compiler.

set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(CMAKE_C_COMPILER aarch64-linux-gnu-gcc)
set(CMAKE_CXX_COMPILER aarch64-linux-gnu-g++)

# The host's GoogleTest is compiled for the host, so it is built again from its sources.
set(FETCHCONTENT_TRY_FIND_PACKAGE_MODE NEVER CACHE STRING "")
set(FETCHCONTENT_SOURCE_DIR_GTEST /usr/src/googletest CACHE PATH "")
set(BUILD_GMOCK OFF CACHE BOOL "")
