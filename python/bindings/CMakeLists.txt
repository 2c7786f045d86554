find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module NumPy)
execute_process(COMMAND "${Python_EXECUTABLE}" -m nanobind --cmake_dir
                OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cc)
# In a domain of its own, its settings and exception translators touch no other extension.
nanobind_add_module(_native NB_STATIC NB_DOMAIN axfold NB_SUPPRESS_WARNINGS NOMINSIZE NOSTRIP
                    ${sources})
target_include_directories(_native PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(_native PRIVATE axfold::axfold axfold::graph Python::NumPy)
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
target_link_options(_native PRIVATE LINKER:--version-script=${exports})
set_property(TARGET _native APPEND PROPERTY LINK_DEPENDS ${exports})
axfold_precompile(_native <nanobind/nanobind.h> ${AXFOLD_STANDARD_HEADERS})
if(NOT DEFINED CMAKE_UNITY_BUILD)  # nanobind's own files compile in a third of the time as one
  get_target_property(libraries _native LINK_LIBRARIES)
  list(FILTER libraries INCLUDE REGEX ^nanobind)
  set_target_properties(${libraries} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
endif()

if(SKBUILD)
  set(package_dir ${CMAKE_CURRENT_BINARY_DIR})
  install(TARGETS _native LIBRARY DESTINATION axfold COMPONENT python)
  install(DIRECTORY ${package_dir}/_native DESTINATION axfold COMPONENT python)
  include(${PROJECT_SOURCE_DIR}/cmake/Notices.cmake)
else()  # a development build, which makes python/ importable as it stands
  set(AXFOLD_EXTENSION_DIR ${PROJECT_SOURCE_DIR}/python/axfold CACHE PATH "Where the extension goes")
  set(package_dir ${AXFOLD_EXTENSION_DIR})
  set_target_properties(_native PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${package_dir})
endif()

# The generator imports the extension by its full name, from a package that holds nothing else.
set(bare_package ${CMAKE_CURRENT_BINARY_DIR}/bare/axfold)
file(WRITE ${bare_package}/__init__.py "")
add_custom_command(TARGET _native POST_BUILD COMMAND ${CMAKE_COMMAND} -E create_symlink
                   $<TARGET_FILE:_native> ${bare_package}/$<TARGET_FILE_NAME:_native>)
set(stubs __init__.pyi cuda.pyi runtime.pyi)
list(TRANSFORM stubs PREPEND ${package_dir}/_native/)
nanobind_add_stub(stubs MODULE axfold._native RECURSIVE PYTHON_PATH ${bare_package}/..
                  DEPENDS _native OUTPUT_PATH ${package_dir} OUTPUT ${stubs})
