# Adds the CUDA back end to the library, or a stand-in that says it is missing.
#
#   AUTO       ON if nvcc and an NVIDIA driver are present; then for this machine's GPUs alone
#   ON         for CMAKE_CUDA_ARCHITECTURES; by default sm_80 and sm_90, and PTX for later ones
#   EMULATED   for tests: the same sources on the CPU under ASan, over tests/cuda/emulation
set(AXFOLD_CUDA AUTO CACHE STRING "Build the CUDA back end: AUTO, ON, OFF or EMULATED")

set(AXFOLD_CUDA_MODE ${AXFOLD_CUDA})
if(AXFOLD_CUDA STREQUAL AUTO)
  set(AXFOLD_CUDA_MODE OFF)
  find_program(AXFOLD_NVIDIA_SMI nvidia-smi)
  if(AXFOLD_NVIDIA_SMI)
    execute_process(COMMAND ${AXFOLD_NVIDIA_SMI} --list-gpus OUTPUT_VARIABLE gpus ERROR_QUIET)
  endif()
  if(gpus MATCHES "GPU 0")
    find_package(CUDAToolkit 13 QUIET)
    if(CUDAToolkit_FOUND AND CUDAToolkit_NVCC_EXECUTABLE)
      set(AXFOLD_CUDA_MODE ON)
      set(CMAKE_CUDA_ARCHITECTURES native CACHE STRING "")
    else()
      message(WARNING "There is a GPU but no CUDA 13 toolkit, so axfold is built for the CPU alone")
    endif()
  endif()
endif()

set(AXFOLD_LINKS_CUDA 0)  # for the installed package
set(absent ${PROJECT_SOURCE_DIR}/src/cuda/absent.cc)
if(NOT AXFOLD_CUDA_MODE)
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
else()
  find_package(CUDAToolkit 13 REQUIRED)
  if(NOT DEFINED CMAKE_CUDA_COMPILER)
    set(CMAKE_CUDA_COMPILER ${CUDAToolkit_NVCC_EXECUTABLE})
  endif()
  if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
    set(CMAKE_CUDA_ARCHITECTURES OFF CACHE STRING "")
  endif()
  enable_language(CUDA)
  set(CMAKE_CUDA20_STANDARD_COMPILE_OPTION -std=c++20)  # which CMake learned in 3.25.2
  set(CMAKE_CUDA_STANDARD 20)
  set(CMAKE_CUDA_EXTENSIONS OFF)
  add_library(axfold_cuda OBJECT ${host_sources} ${device_sources})

  # The folder's options are for the host compiler. Warning 1675 is for the reducers' GCC pragmas.
  set(nvcc_options ${AXFOLD_STRICT_NVCC_MATH} --expt-relaxed-constexpr --diag-suppress=1675
                   -Xptxas=--warn-on-spills,--warn-on-local-memory-usage)
  if(AXFOLD_WERROR)
    list(APPEND nvcc_options --Werror=all-warnings)
  endif()
  if(NOT CMAKE_CUDA_ARCHITECTURES)  # one pass through the front end serves them all
    list(APPEND nvcc_options "--generate-code=arch=compute_80,code=[sm_80,sm_90,compute_80]")
  endif()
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
