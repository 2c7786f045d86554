# Highway and GoogleTest: the system's, or else a pinned release.

include(FetchContent)

# axfold uses only Highway's headers, so nothing of it is built, linked or needed at run time.
function(axfold_find_highway)
  find_path(AXFOLD_HIGHWAY_INCLUDE_DIR hwy/highway.h DOC "The folder that holds hwy/highway.h")
  if(NOT AXFOLD_HIGHWAY_INCLUDE_DIR)
    FetchContent_Declare(highway
      GIT_REPOSITORY https://github.com/google/highway.git GIT_TAG 1.2.0 GIT_SHALLOW ON
      SOURCE_SUBDIR headers-only)
    FetchContent_MakeAvailable(highway)
    set(AXFOLD_HIGHWAY_INCLUDE_DIR ${highway_SOURCE_DIR} PARENT_SCOPE)
  endif()
endfunction()

macro(axfold_find_googletest)
  set(INSTALL_GTEST OFF)
  FetchContent_Declare(GTest
    GIT_REPOSITORY https://github.com/google/googletest.git GIT_TAG v1.14.0 GIT_SHALLOW ON
    FIND_PACKAGE_ARGS)
  FetchContent_MakeAvailable(GTest)
endmacro()
