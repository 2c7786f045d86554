# A project that builds axfold from a copy of its sources.
cmake_minimum_required(VERSION 3.24)
project(uses_axfold_sources LANGUAGES CXX)

add_subdirectory(../.. axfold EXCLUDE_FROM_ALL)

add_executable(kept_plan ../kept_plan.cc)
target_link_libraries(kept_plan PRIVATE axfold::axfold)
