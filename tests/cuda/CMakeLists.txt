if(NOT AXFOLD_CUDA_MODE)
  return()
endif()
include_directories(${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/tests/core)

if(NOT AXFOLD_CUDA_MODE STREQUAL EMULATED)
  add_executable(axfold_no_gpu_tests no_gpu_test.cc nvcc_plans_test.cc cudnn_abi.cc)
  target_link_libraries(axfold_no_gpu_tests PRIVATE axfold::axfold CUDA::toolkit GTest::gtest_main)
  add_test(NAME cuda_no_gpu COMMAND axfold_no_gpu_tests --gtest_brief=1)
  set_tests_properties(cuda_no_gpu PROPERTIES ENVIRONMENT CUDA_VISIBLE_DEVICES=-1)
  add_custom_target(cuda_tests DEPENDS axfold_no_gpu_tests)
  return()
endif()

# The CPU's own tests, with the public functions renamed to those of through_gpu.cc.
function(axfold_add_core_objects name)
  list(TRANSFORM ARGN REPLACE ".+" "../core/\\0.cc")
  add_library(${name} OBJECT ${ARGN})
  foreach(function reduce minmax moments reduce_backward transpose equalization_scale softmax
                   log_softmax softmax_backward log_softmax_backward)
    target_compile_definitions(${name} PRIVATE ${function}=gpu_${function})
  endforeach()
  target_compile_definitions(${name} PRIVATE AXFOLD_SANITIZED)
  target_compile_options(${name} PRIVATE -O1)
  target_link_libraries(${name} PUBLIC axfold::axfold GTest::gtest_main)
endfunction()

axfold_add_core_objects(cuda_support array checks numbers random reference)
axfold_add_core_objects(cuda_transposes transpose_test)
axfold_add_core_objects(cuda_reductions reduce_test backward_test same_bits_test accuracy_test
                        special_values_test equalization_test masks_test weights_test exact_test
                        softmax_test)
add_library(cuda_bridge OBJECT through_gpu.cc)
target_link_libraries(cuda_bridge PUBLIC axfold::axfold)
set(common cuda_support cuda_bridge cuda_transposes)

add_executable(axfold_cuda_tests kernels_test.cc streams_test.cc)
target_sources(axfold_cuda_tests PRIVATE launches_test.cc)
target_compile_options(axfold_cuda_tests PRIVATE -O0)
target_link_libraries(axfold_cuda_tests PRIVATE ${common} cuda_reductions)
add_custom_target(cuda_tests DEPENDS axfold_cuda_tests)
if(TARGET axfold_pip_cudnn)
  add_dependencies(cuda_tests axfold_pip_cudnn)
endif()
set(too_long Accuracy.*VeryLong*:Transpose.ManyMegabytes)
foreach(shard RANGE 3)
  add_test(NAME cuda_shard_${shard}
           COMMAND axfold_cuda_tests --gtest_brief=1 --gtest_filter=-${too_long})
  set_tests_properties(cuda_shard_${shard} PROPERTIES
    ENVIRONMENT "GTEST_TOTAL_SHARDS=4;GTEST_SHARD_INDEX=${shard};ASAN_OPTIONS=quarantine_size_mb=16")
endforeach()

add_executable(axfold_cuda_graph_tests graph_test.cc)
target_compile_options(axfold_cuda_graph_tests PRIVATE -O0)
target_link_libraries(axfold_cuda_graph_tests PRIVATE axfold::graph GTest::gtest_main)
add_dependencies(cuda_tests axfold_cuda_graph_tests)
add_test(NAME cuda_graph COMMAND axfold_cuda_graph_tests --gtest_brief=1)

add_executable(axfold_cuda_device_tests devices_test.cc emulation_test.cc)
target_compile_options(axfold_cuda_device_tests PRIVATE -O0)
target_link_libraries(axfold_cuda_device_tests PRIVATE axfold::axfold GTest::gtest_main)
add_dependencies(cuda_tests axfold_cuda_device_tests)
add_test(NAME cuda_devices COMMAND axfold_cuda_device_tests --gtest_brief=1)

# Builds the transposes' tests over a kernel with a bug, and passes if they report `symptom`.
function(axfold_plant_bug name right wrong symptom)
  set(original ${PROJECT_SOURCE_DIR}/src/cuda/kernels/transpose.cu)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${original})
  file(READ ${original} source)
  string(REPLACE "${right}" "${wrong}" source "${source}")
  set(planted ${CMAKE_CURRENT_BINARY_DIR}/${name}.cu)
  file(CONFIGURE OUTPUT ${planted} CONTENT "${source}" @ONLY)
  add_executable(${name} ${planted})
  axfold_emulate(${name} ${planted})
  target_link_libraries(${name} PRIVATE ${common})
  add_dependencies(cuda_tests ${name})
  add_test(NAME cuda_${name} COMMAND ${name} --gtest_filter=Transpose.EveryShortSide)
  set_tests_properties(cuda_${name} PROPERTIES PASS_REGULAR_EXPRESSION "${symptom}")
endfunction()

axfold_plant_bug(planted_index "entry, length - 1)" "entry, length)"
                 "AddressSanitizer.*tile_copy")
axfold_plant_bug(planted_race "__syncthreads();  // the tile is whole" "" "element [0-9]+ is a5")
