# A parent project with the worst flags. The kernels would take minutes to compile, so a probe is
# built with the options of each target in their place.
cmake_minimum_required(VERSION 3.24)
project(careless_parent LANGUAGES CXX)

string(APPEND CMAKE_CXX_FLAGS " -Ofast -funsafe-math-optimizations -mavx2")
add_compile_options(-ffp-contract=off -ffast-math -ffinite-math-only -ffp-contract=fast
                    -march=native -mavx512f)
add_subdirectory(../.. axfold EXCLUDE_FROM_ALL)

foreach(target baseline avx2)
  add_executable(${target} probe.cc)
  foreach(property COMPILE_OPTIONS COMPILE_DEFINITIONS INCLUDE_DIRECTORIES LINK_OPTIONS CXX_STANDARD)
    get_target_property(value axfold_kernels_${target} ${property})
    set_property(TARGET ${target} PROPERTY ${property} "${value}")
  endforeach()
  add_custom_command(TARGET ${target} POST_BUILD COMMAND ${target})
endforeach()
