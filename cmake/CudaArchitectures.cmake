# The GPUs to compile for. An architecture is a number, as in 90 for sm_90.

set(AXFOLD_OLDEST_GPU 75)
set(AXFOLD_NEWEST_GPU 120)
set(AXFOLD_CUDA_TARGETS "" CACHE STRING
    "The GPUs to compile machine code for, as in 75;90, or native; by default all")

# Sets `known` to the architectures that nvcc has, from our oldest on.
function(axfold_list_known_architectures)
  execute_process(COMMAND ${CMAKE_CUDA_COMPILER} --list-gpu-code OUTPUT_VARIABLE listing
                  COMMAND_ERROR_IS_FATAL ANY)
  string(REGEX MATCHALL "[0-9]+" all "${listing}")
  list(SORT all COMPARE NATURAL)
  set(known "")
  foreach(architecture IN LISTS all)
    if(architecture GREATER_EQUAL AXFOLD_OLDEST_GPU)
      list(APPEND known ${architecture})
    endif()
  endforeach()
  set(known "${known}" PARENT_SCOPE)
endfunction()

# Sets `real` to the architectures that get machine code, and `virtual` to the one whose PTX they
# are all made from. That is always the oldest, so one pass through the front end serves them all,
# and a build for fewer GPUs has the same code for those as a full one.
function(axfold_choose_architectures)
  axfold_list_known_architectures()
  set(real "${AXFOLD_CUDA_TARGETS}")
  if(real STREQUAL native)
    axfold_list_gpus()
    if(NOT gpus)
      message(FATAL_ERROR "AXFOLD_CUDA_TARGETS is native, but nvidia-smi lists no GPU; "
                          "expected one, or some of: ${known}")
    endif()
    set(real ${gpus})
  elseif(NOT real)
    set(covered_major 0)  # machine code runs on the later minor versions of its major one
    foreach(architecture IN LISTS known)
      math(EXPR major "${architecture} / 10")
      if(major GREATER covered_major AND architecture LESS_EQUAL AXFOLD_NEWEST_GPU)
        list(APPEND real ${architecture})
        set(covered_major ${major})
      endif()
    endforeach()
  endif()
  foreach(architecture IN LISTS real)
    if(NOT architecture IN_LIST known)
      message(FATAL_ERROR "AXFOLD_CUDA_TARGETS has '${architecture}'; expected some of: ${known}")
    endif()
  endforeach()
  list(GET known 0 virtual)
  set(real "${real}" PARENT_SCOPE)
  set(virtual ${virtual} PARENT_SCOPE)
endfunction()

# Sets `real` and `virtual` to what CMAKE_CUDA_ARCHITECTURES asks for.
function(axfold_read_cmake_architectures)
  set(asked ${CMAKE_CUDA_ARCHITECTURES})
  if(asked STREQUAL native AND CMAKE_CUDA_ARCHITECTURES_NATIVE MATCHES "^[0-9]")
    set(asked ${CMAKE_CUDA_ARCHITECTURES_NATIVE})
  endif()
  set(real ${asked})
  list(FILTER real EXCLUDE REGEX "-virtual$")
  list(TRANSFORM real REPLACE "-real$" "")
  set(virtual ${asked})
  list(FILTER virtual INCLUDE REGEX "^[0-9]+[a-z]?(-virtual)?$")
  list(TRANSFORM virtual REPLACE "-virtual$" "")
  set(real "${real}" PARENT_SCOPE)
  set(virtual "${virtual}" PARENT_SCOPE)
endfunction()

# Sets `description` to words such as "sm_80, sm_90, PTX for sm_80 or later".
function(axfold_describe_architectures real virtual)
  list(TRANSFORM real REPLACE "^[0-9].*" "sm_\\0")
  list(TRANSFORM real REPLACE "^(all|all-major|native)$" "nvcc's -arch=\\0")
  if(virtual)
    list(SORT virtual COMPARE NATURAL)
    list(GET virtual 0 oldest)
    list(APPEND real "PTX for sm_${oldest} or later")
  endif()
  list(JOIN real ", " description)
  set(description "${description}" PARENT_SCOPE)
endfunction()
