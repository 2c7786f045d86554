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

if(SKBUILD)
  install(TARGETS _native LIBRARY DESTINATION axfold COMPONENT python)
else()  # a development build, which makes python/ importable as it stands
  set(AXFOLD_EXTENSION_DIR ${PROJECT_SOURCE_DIR}/python/axfold CACHE PATH "Where the extension goes")
  set_target_properties(_native PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${AXFOLD_EXTENSION_DIR})
endif()
