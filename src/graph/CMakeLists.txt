file(GLOB sources CONFIGURE_DEPENDS *.cc operators/*.cc)
add_library(axfold_graph STATIC ${sources})
add_library(axfold::graph ALIAS axfold_graph)
set_target_properties(axfold_graph PROPERTIES POSITION_INDEPENDENT_CODE ON EXPORT_NAME graph)
target_include_directories(axfold_graph PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(axfold_graph PUBLIC axfold)

# The files share most of their templates, so they compile much faster as one. Their private names
# must therefore differ.
if(NOT DEFINED CMAKE_UNITY_BUILD)
  set_target_properties(axfold_graph PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
endif()
