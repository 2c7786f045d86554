# The emulation, as one library that stands in for both the CUDA runtime and cuDNN.

# The project lets unaligned accesses pass, but a GPU faults on them.
set(emulation_options -Og -g1 -fsanitize=address,alignment -fno-sanitize-recover=all
                      -fno-sanitize-address-use-after-scope -fno-strict-aliasing
                      -Wno-unknown-pragmas)
file(GLOB emulation_sources CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/*.cc)
add_library(axfold_emulation SHARED ${emulation_sources})
target_include_directories(axfold_emulation PUBLIC ${CMAKE_CURRENT_LIST_DIR} PRIVATE include src)
target_compile_options(axfold_emulation PRIVATE ${emulation_options} -O2)
target_link_options(axfold_emulation PUBLIC -fsanitize=address,alignment)

# Another cuDNN, told apart by its version, where pip would put it.
if(AXFOLD_EXTENSION_DIR)
  add_library(axfold_pip_cudnn SHARED ${CMAKE_CURRENT_LIST_DIR}/cudnn.cc)
  set_target_properties(axfold_pip_cudnn PROPERTIES OUTPUT_NAME cudnn SOVERSION 9
                        LIBRARY_OUTPUT_DIRECTORY ${AXFOLD_EXTENSION_DIR}/../nvidia/cudnn/lib)
  target_include_directories(axfold_pip_cudnn PRIVATE include src)
  target_compile_definitions(axfold_pip_cudnn PRIVATE EMULATED_CUDNN_VERSION=90100)
  target_compile_options(axfold_pip_cudnn PRIVATE ${emulation_options})
  target_link_libraries(axfold_pip_cudnn PRIVATE axfold_emulation)
endif()

# Compiles a target's .cu files, given after its name, as C++.
function(axfold_emulate target)
  set_source_files_properties(${ARGN} PROPERTIES LANGUAGE CXX COMPILE_OPTIONS -xc++)
  target_compile_options(${target} PRIVATE ${emulation_options})
  target_link_libraries(${target} PRIVATE axfold_emulation)
endfunction()
