# Highway and GoogleTest: the system's, or else a pinned release.

include(FetchContent)

# FetchContent would try three times and then quote its own scripts, or, if it is disconnected, go
# on and leave the compiler to fail.
function(axfold_require_highway_download repository)
  FetchContent_GetProperties(highway)
  if(highway_POPULATED OR FETCHCONTENT_SOURCE_DIR_HIGHWAY OR
     EXISTS ${FETCHCONTENT_BASE_DIR}/highway-src/hwy/highway.h)
    return()
  endif()
  if(FETCHCONTENT_FULLY_DISCONNECTED)
    set(obstacle "FETCHCONTENT_FULLY_DISCONNECTED forbids a download")
  else()
    find_package(Git QUIET)
    set(obstacle "there is no git to download it with")
    if(Git_FOUND)
      execute_process(COMMAND ${GIT_EXECUTABLE} ls-remote ${repository} HEAD TIMEOUT 20
                      RESULT_VARIABLE failed OUTPUT_QUIET ERROR_QUIET)
      if(NOT failed)
        return()
      endif()
      set(obstacle "git cannot reach ${repository}")
    endif()
  endif()
  message(FATAL_ERROR "axfold needs Highway's headers. The system has none, and ${obstacle}. "
                      "Install them (libhwy-dev on Debian), or give the folder that holds "
                      "hwy/highway.h as -DAXFOLD_HIGHWAY_INCLUDE_DIR=FOLDER")
endfunction()

# axfold uses only Highway's headers, so nothing of it is built, linked or needed at run time.
function(axfold_find_highway)
  find_path(AXFOLD_HIGHWAY_INCLUDE_DIR hwy/highway.h DOC "The folder that holds hwy/highway.h")
  if(NOT AXFOLD_HIGHWAY_INCLUDE_DIR)
    set(repository https://github.com/google/highway.git)
    axfold_require_highway_download(${repository})
    FetchContent_Declare(highway
      GIT_REPOSITORY ${repository} GIT_TAG 1.2.0 GIT_SHALLOW ON SOURCE_SUBDIR headers-only)
    FetchContent_MakeAvailable(highway)
    set(AXFOLD_HIGHWAY_INCLUDE_DIR ${highway_SOURCE_DIR} PARENT_SCOPE)
  elseif(NOT EXISTS ${AXFOLD_HIGHWAY_INCLUDE_DIR}/hwy/highway.h)
    message(FATAL_ERROR "AXFOLD_HIGHWAY_INCLUDE_DIR is ${AXFOLD_HIGHWAY_INCLUDE_DIR}; "
                        "expected a folder that holds hwy/highway.h")
  endif()
endfunction()

macro(axfold_find_googletest)
  set(INSTALL_GTEST OFF)
  FetchContent_Declare(GTest
    GIT_REPOSITORY https://github.com/google/googletest.git GIT_TAG v1.14.0 GIT_SHALLOW ON
    FIND_PACKAGE_ARGS)
  FetchContent_MakeAvailable(GTest)
endmacro()
