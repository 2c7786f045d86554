# What `cmake --install` writes: the libraries, their headers, and the files of find_package(axfold).

include(CMakePackageConfigHelpers)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/axfold)

install(TARGETS axfold axfold_graph EXPORT axfold-targets)
install(DIRECTORY include/axfold TYPE INCLUDE)
install(EXPORT axfold-targets NAMESPACE axfold:: DESTINATION ${package_folder})

configure_package_config_file(cmake/axfold-config.cmake.in axfold-config.cmake
                              INSTALL_DESTINATION ${package_folder})
# Every later release keeps the public API.
write_basic_package_version_file(axfold-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/axfold-config.cmake
              ${PROJECT_BINARY_DIR}/axfold-config-version.cmake DESTINATION ${package_folder})
