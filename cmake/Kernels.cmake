# Compiles src/cpu/kernels and the families once for each CPU target, and adds the objects to the library.

if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set(known_targets baseline avx2 avx512)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  set(known_targets neon)
else()
  message(FATAL_ERROR "axfold builds for x86-64 and 64-bit Arm, not ${CMAKE_SYSTEM_PROCESSOR}")
endif()
set(AXFOLD_CPU_TARGETS "${known_targets}" CACHE STRING "The CPU targets to compile kernels for")

if(AXFOLD_CPU_TARGETS STREQUAL native)  # only the best that this machine has
  list(GET known_targets 0 AXFOLD_CPU_TARGETS)
  execute_process(COMMAND ${CMAKE_CXX_COMPILER} -march=native -dM -E -x c++ /dev/null
                  OUTPUT_VARIABLE macros ERROR_QUIET)
  if(macros MATCHES __AVX512VL__)
    set(AXFOLD_CPU_TARGETS avx512)
  elseif(macros MATCHES __AVX2__ AND macros MATCHES __FMA__ AND macros MATCHES __F16C__)
    set(AXFOLD_CPU_TARGETS avx2)
  endif()
endif()

# A parent project's -mavx2 outranks any -march, so the wider vectors are turned off by name.
set(baseline_flags -march=x86-64-v2 -mno-avx)
set(avx2_flags -march=x86-64-v3 -mno-avx512f -mtune=skylake)
set(avx512_flags -march=x86-64-v4 -mtune=skylake-avx512 -mprefer-vector-width=512)
set(neon_flags -march=armv8-a+crypto)  # Highway 1.0 asks for it, though the kernels use none of it
set(baseline_bytes 16)
set(avx2_bytes 32)
set(avx512_bytes 64)
set(neon_bytes 16)

file(GLOB kernel_sources CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/src/cpu/kernels/*.cc")
foreach(target IN LISTS AXFOLD_CPU_TARGETS)
  if(NOT target IN_LIST known_targets)
    message(FATAL_ERROR "AXFOLD_CPU_TARGETS has '${target}'; expected some of: ${known_targets}")
  endif()
  set(objects axfold_kernels_${target})
  add_library(${objects} OBJECT ${AXFOLD_CPU_FAMILIES} ${kernel_sources})
  target_include_directories(${objects} PRIVATE include src ${AXFOLD_GENERATED_DIR})
  target_include_directories(${objects} SYSTEM PRIVATE ${AXFOLD_HIGHWAY_INCLUDE_DIR})
  target_compile_options(${objects} PRIVATE ${${target}_flags})
  target_compile_definitions(${objects} PRIVATE
    AXFOLD_TARGET=${target} AXFOLD_VECTOR_BYTES=${${target}_bytes}
    HWY_COMPILE_ONLY_STATIC HWY_DISABLE_PCLMUL_AES)
  if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
    # Collecting garbage later saves up to 9% of the time, for 300 MB more.
    target_compile_options(${objects} PRIVATE --param=ggc-min-heapsize=500000)
  endif()
  axfold_precompile(${objects} <hwy/highway.h> <array> <bit> <string_view>)
  # A precompiled header loses the pragmas with which Highway quiets GCC's own intrinsics.
  target_compile_options(${objects} PRIVATE
    "$<$<BOOL:$<TARGET_PROPERTY:PRECOMPILE_HEADERS>>:-Wno-maybe-uninitialized;-Wno-uninitialized>")
  if(AXFOLD_SANITIZERS)
    # These checks take the address of every vector temporary, and then one file compiles for
    # minutes. ASan still checks each access to an array or to scratch.
    target_compile_options(${objects} PRIVATE
      -fno-sanitize-address-use-after-scope -fno-sanitize=null,object-size,pointer-overflow,vptr)
  endif()
  string(TOUPPER ${target} upper)
  set_property(SOURCE src/cpu/dispatch.cc APPEND PROPERTY COMPILE_DEFINITIONS AXFOLD_HAS_${upper})
  target_sources(axfold PRIVATE $<TARGET_OBJECTS:${objects}>)
endforeach()
