axfold_find_googletest()
if(TARGET gtest)  # built from source, where its warnings are not ours to fix
  target_compile_options(gtest PRIVATE -w)
endif()

function(axfold_add_tests name folder library)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cc)
  if(AXFOLD_SANITIZERS STREQUAL thread AND folder STREQUAL core)  # it runs no other test
    list(FILTER sources EXCLUDE REGEX "_test\\.cc$")
    list(APPEND sources core/threads_test.cc)
  endif()
  add_executable(${name} ${sources})
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR}/src ${AXFOLD_GENERATED_DIR})
  target_compile_options(${name} PRIVATE -O1)
  target_link_libraries(${name} PRIVATE ${library} GTest::gtest_main Threads::Threads)
  if(AXFOLD_SANITIZERS)
    target_compile_definitions(${name} PRIVATE AXFOLD_SANITIZED)
  endif()
  add_test(NAME ${name} COMMAND ${name} --gtest_brief=1)
endfunction()

axfold_add_tests(axfold_core_tests core axfold::axfold)
axfold_add_tests(axfold_graph_tests graph axfold::graph)

# An emulator has threads of its own, and a sanitizer's runtime may keep a library loaded.
if(NOT CMAKE_CROSSCOMPILING AND NOT AXFOLD_SANITIZERS AND NOT AXFOLD_CUDA_MODE)
  add_library(plugin MODULE plugin/plugin.cc)
  target_link_libraries(plugin PRIVATE axfold::axfold)
  target_link_options(plugin PRIVATE
    LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/plugin/plugin.map)
  add_executable(plugin_host plugin/host_test.cc)
  target_compile_definitions(plugin_host PRIVATE AXFOLD_PLUGIN="$<TARGET_FILE:plugin>")
  target_link_libraries(plugin_host PRIVATE GTest::gtest_main ${CMAKE_DL_LIBS})
  add_dependencies(plugin_host plugin)
  add_test(NAME plugin COMMAND plugin_host --gtest_brief=1)
endif()

if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64 AND NOT AXFOLD_SANITIZERS)
  add_test(NAME parent_flags_are_undone COMMAND ${CMAKE_CTEST_COMMAND}
    --build-and-test ${CMAKE_CURRENT_SOURCE_DIR}/parent ${CMAKE_CURRENT_BINARY_DIR}/parent
    --build-generator ${CMAKE_GENERATOR} --build-makeprogram ${CMAKE_MAKE_PROGRAM}
    --build-options -DCMAKE_CXX_COMPILER=${CMAKE_CXX_COMPILER} -DAXFOLD_CUDA=OFF -DAXFOLD_WERROR=ON
                    -DAXFOLD_HIGHWAY_INCLUDE_DIR=${AXFOLD_HIGHWAY_INCLUDE_DIR})
  foreach(flag Ofast ffinite-math-only funsafe-math-optimizations fno-signed-zeros)
    add_test(NAME refuses_${flag} COMMAND ${CMAKE_CXX_COMPILER} -${flag} -fsyntax-only -x c++
                                          ${PROJECT_SOURCE_DIR}/src/reducers/strict_math.h)
    set_tests_properties(refuses_${flag} PROPERTIES PASS_REGULAR_EXPRESSION "needs IEEE 754")
  endforeach()
endif()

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
