axfold_find_googletest()
if(TARGET gtest)  # built from source, where its warnings are not ours to fix
  target_compile_options(gtest PRIVATE -w)
endif()

function(axfold_add_tests name folder library)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cc)
  add_executable(${name} ${sources})
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR}/src)
  target_compile_options(${name} PRIVATE -O1)
  target_link_libraries(${name} PRIVATE ${library} GTest::gtest_main Threads::Threads)
  add_test(NAME ${name} COMMAND ${name} --gtest_brief=1)
endfunction()

axfold_add_tests(axfold_core_tests core axfold::axfold)
if(AXFOLD_SANITIZERS)
  target_compile_definitions(axfold_core_tests PRIVATE AXFOLD_SANITIZED)
endif()
axfold_add_tests(axfold_graph_tests graph axfold::graph)

# Examples check their own results, so each is a test. Benchmarks are only built.
file(GLOB programs CONFIGURE_DEPENDS ../examples/*.cc ../bench/*.cc)
foreach(source IN LISTS programs)
  cmake_path(GET source STEM name)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE axfold::axfold axfold::graph)
  if(source MATCHES "/examples/[^/]*$")
    add_test(NAME example_${name} COMMAND ${name})
  endif()
endforeach()

# Only an optimized build inlines all that the kernels take from other namespaces.
if(CMAKE_BUILD_TYPE STREQUAL Release AND NOT AXFOLD_SANITIZERS AND NOT APPLE)
  foreach(target IN LISTS AXFOLD_CPU_TARGETS)
    add_test(NAME kernel_symbols_${target} COMMAND ${CMAKE_COMMAND} -DNM=${CMAKE_NM} -DTARGET=${target}
      "-DOBJECTS=$<TARGET_OBJECTS:axfold_kernels_${target}>"
      -P ${CMAKE_CURRENT_SOURCE_DIR}/core/kernel_symbols.cmake)
  endforeach()
endif()
add_subdirectory(cuda)
