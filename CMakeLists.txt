cmake_minimum_required(VERSION 3.24)
project(axfold VERSION 0.1.0 LANGUAGES CXX)

option(AXFOLD_TESTS "Build the tests, examples and benchmarks" OFF)
option(AXFOLD_PYTHON "Build the Python extension" OFF)
option(AXFOLD_WERROR "Treat warnings as errors" OFF)
set(AXFOLD_SANITIZERS "" CACHE STRING "A value for -fsanitize=, such as address,undefined")

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

include(cmake/StrictMath.cmake)
add_compile_options(${AXFOLD_STRICT_MATH} -fno-semantic-interposition)
add_link_options(${AXFOLD_STRICT_LINK})
add_compile_options(-Wall -Wextra -Wno-psabi $<$<BOOL:${AXFOLD_WERROR}>:-Werror>)
if(AXFOLD_SANITIZERS)
  # Unaligned arrays are valid input, and Highway's unaligned loads take typed pointers.
  add_compile_options(-fsanitize=${AXFOLD_SANITIZERS} -fno-sanitize=alignment
                      -fno-sanitize-recover=all)
  add_link_options(-fsanitize=${AXFOLD_SANITIZERS})
endif()

include(GNUInstallDirs)
include(cmake/Dependencies.cmake)
axfold_find_highway()
find_package(Threads REQUIRED)

# A compiler cache cannot keep what uses a precompiled header. It has nothing to give a build for
# this machine alone, which is a first one.
function(axfold_precompile target)
  if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND
     (NOT CMAKE_CXX_COMPILER_LAUNCHER OR "$CACHE{AXFOLD_CPU_TARGETS}" STREQUAL native))
    list(TRANSFORM ARGN REPLACE "(.+)>" "$<$<COMPILE_LANGUAGE:CXX>:\\1$<ANGLE-R>>")
    target_precompile_headers(${target} PRIVATE ${ARGN})
  endif()
endfunction()
set(AXFOLD_STANDARD_HEADERS <algorithm> <atomic> <bitset> <cmath> <functional> <map> <memory>
    <optional> <span> <sstream> <string> <variant> <vector>)

file(GLOB sources CONFIGURE_DEPENDS
     src/tensor/*.cc src/reducers/*.cc src/plan/*.cc src/cpu/*.cc src/cpu/grouped/*.cc
     src/cpu/select/*.cc src/api/*.cc)
add_library(axfold STATIC ${sources})
add_library(axfold::axfold ALIAS axfold)
target_compile_features(axfold PUBLIC cxx_std_20)
target_compile_definitions(axfold PRIVATE AXFOLD_VERSION="${PROJECT_VERSION}")
target_include_directories(axfold PRIVATE src PUBLIC
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_link_libraries(axfold PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
axfold_precompile(axfold ${AXFOLD_STANDARD_HEADERS})
include(cmake/Families.cmake)
include(cmake/Kernels.cmake)
include(cmake/Cuda.cmake)

add_subdirectory(src/graph)
include(cmake/Install.cmake)

if(AXFOLD_PYTHON)
  add_subdirectory(python/bindings)
endif()
if(AXFOLD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
