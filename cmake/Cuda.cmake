# Adds the CUDA back end to the library, or a stand-in that says it is missing.
#
#   AUTO       ON if there are a GPU and an nvcc that works
#   ON         for CMAKE_CUDA_ARCHITECTURES if that is given, or else as CudaArchitectures.cmake says
#   EMULATED   for tests: the same sources on the CPU under ASan, over tests/cuda/emulation
set(AXFOLD_CUDA AUTO CACHE STRING "Build the CUDA back end: AUTO, ON, OFF or EMULATED")

include(${CMAKE_CURRENT_LIST_DIR}/CudaArchitectures.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/CudaChoice.cmake)

# Says what was decided, now and in `axfold info`. ALWAYS is a status that no --log-level hides.
function(axfold_report_cuda level decision)
  if(level STREQUAL ALWAYS)
    execute_process(COMMAND ${CMAKE_COMMAND} -E echo "-- axfold: CUDA is ${decision}")
  else()
    message(${level} "axfold: CUDA is ${decision}")
  endif()
  file(CONFIGURE OUTPUT ${AXFOLD_GENERATED_DIR}/cuda_build.cc @ONLY CONTENT [[
#include "cuda/inventory.h"
std::string_view axfold::cuda::describe_build() { return "@decision@"; }
]])
  target_sources(axfold PRIVATE ${AXFOLD_GENERATED_DIR}/cuda_build.cc)
endfunction()

axfold_choose_cuda()
set(AXFOLD_LINKS_CUDA 0)  # for the installed package
set(absent ${PROJECT_SOURCE_DIR}/src/cuda/absent.cc ${PROJECT_SOURCE_DIR}/src/cuda/inventory_absent.cc)
if(NOT AXFOLD_CUDA_MODE)
  axfold_report_cuda(${level} "not built in: ${absence}")
  target_sources(axfold PRIVATE ${absent})
  return()
endif()

file(GLOB host_sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/cuda/*.cc)
file(GLOB device_sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/cuda/kernels/*.cu)
list(APPEND device_sources ${AXFOLD_CUDA_FAMILIES})
list(REMOVE_ITEM host_sources ${absent})

if(AXFOLD_CUDA_MODE STREQUAL EMULATED)
  include(${PROJECT_SOURCE_DIR}/tests/cuda/emulation/Emulation.cmake)
  add_library(axfold_cuda OBJECT ${host_sources} ${device_sources})
  axfold_emulate(axfold_cuda ${device_sources})
  target_link_libraries(axfold PUBLIC $<BUILD_INTERFACE:axfold_emulation>)
  set(cudnn_library $<TARGET_FILE:axfold_emulation>)
  axfold_report_cuda(STATUS "emulated on the CPU, for tests")
else()
  if(NOT CMAKE_CUDA_COMPILER AND "$ENV{CUDACXX}" STREQUAL "")
    set(CMAKE_CUDA_COMPILER ${nvcc})
  endif()
  if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
    set(CMAKE_CUDA_ARCHITECTURES OFF CACHE STRING "")
  endif()
  enable_language(CUDA)
  find_package(CUDAToolkit REQUIRED)  # only now, so that it is the compiler's own
  # The library was added before this had a value, and the Makefile generators ask for it.
  set_property(TARGET axfold PROPERTY CUDA_ARCHITECTURES ${CMAKE_CUDA_ARCHITECTURES})
  set(CMAKE_CUDA20_STANDARD_COMPILE_OPTION -std=c++20)  # which CMake learned in 3.25.2
  set(CMAKE_CUDA_STANDARD 20)
  set(CMAKE_CUDA_EXTENSIONS OFF)
  add_library(axfold_cuda OBJECT ${host_sources} ${device_sources})

  # The folder's options are for the host compiler. Warning 1675 is for the reducers' GCC pragmas.
  set(nvcc_options ${AXFOLD_STRICT_NVCC_MATH} --expt-relaxed-constexpr --diag-suppress=1675
                   -Xfatbin=-compress-all
                   -Xptxas=--warn-on-spills,--warn-on-local-memory-usage)
  if(AXFOLD_WERROR)
    list(APPEND nvcc_options --Werror=all-warnings)
  endif()
  if(CMAKE_CUDA_ARCHITECTURES)
    axfold_read_cmake_architectures()
  else()
    axfold_choose_architectures()
    list(JOIN real ",sm_" codes)
    list(APPEND nvcc_options
         "--generate-code=arch=compute_${virtual},code=[sm_${codes},compute_${virtual}]")
  endif()
  axfold_describe_architectures("${real}" "${virtual}")
  axfold_report_cuda(ALWAYS
    "built in, with nvcc ${CUDAToolkit_VERSION_MAJOR}.${CUDAToolkit_VERSION_MINOR}, for ${description}")
  get_directory_property(host_options COMPILE_OPTIONS)
  set_property(TARGET axfold_cuda PROPERTY COMPILE_OPTIONS
    "$<$<COMPILE_LANGUAGE:CXX>:${host_options}>" "$<$<COMPILE_LANGUAGE:CUDA>:${nvcc_options}>")
  target_link_libraries(axfold_cuda PRIVATE CUDA::cudart_static)
  target_link_libraries(axfold PRIVATE CUDA::cudart_static)
  set(cudnn_library libcudnn.so.9)
  set(AXFOLD_LINKS_CUDA 1)
endif()

target_include_directories(axfold_cuda PRIVATE include src ${AXFOLD_GENERATED_DIR})
set_source_files_properties(src/cuda/cudnn.cc PROPERTIES
  COMPILE_DEFINITIONS "AXFOLD_CUDNN_LIBRARY=\"${cudnn_library}\"")
target_sources(axfold PRIVATE $<TARGET_OBJECTS:axfold_cuda>)
