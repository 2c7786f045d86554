# A project that uses an installed axfold. Configure it with -DCMAKE_PREFIX_PATH=PREFIX.
cmake_minimum_required(VERSION 3.24)
project(uses_installed_axfold LANGUAGES CXX)

find_package(axfold 0.1 REQUIRED)

add_executable(kept_plan ../kept_plan.cc)
target_link_libraries(kept_plan PRIVATE axfold::axfold)

add_executable(train_net ../train_net.cc)
target_link_libraries(train_net PRIVATE axfold::graph)
