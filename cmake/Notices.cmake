# Puts in the wheel the notices of what is compiled into the extension, copied from those packages.

option(AXFOLD_REQUIRE_NOTICES "Fail if the licence of a package is not found" OFF)

find_file(robin_map_header tsl/robin_map.h HINTS ${NB_DIR}/ext/robin_map/include NO_CACHE)
list(GET Python_INCLUDE_DIRS 0 python_include_dir)
list(GET Python_NumPy_INCLUDE_DIRS 0 numpy_include_dir)

# Each package, and a file of it that the build uses.
set(packages HIGHWAY NANOBIND NUMPY PYTHON ROBIN_MAP)
set(HIGHWAY_file ${AXFOLD_HIGHWAY_INCLUDE_DIR}/hwy/highway.h)
set(NANOBIND_file ${NB_DIR}/include/nanobind/nanobind.h)
set(NUMPY_file ${numpy_include_dir}/numpy/arrayobject.h)
set(PYTHON_file ${python_include_dir}/Python.h)
set(ROBIN_MAP_file ${robin_map_header})
if(AXFOLD_LINKS_CUDA)
  list(APPEND packages CUDA)
  set(CUDA_file ${CUDA_cudart_static_LIBRARY})
endif()

set(severity WARNING)  # someone who installs for their own use distributes nothing
if(AXFOLD_REQUIRE_NOTICES)
  set(severity SEND_ERROR)
endif()

set(folder ${CMAKE_CURRENT_BINARY_DIR}/third-party)
file(REMOVE_RECURSE ${folder})
file(MAKE_DIRECTORY ${folder})
foreach(package IN LISTS packages)
  string(TOLOWER ${package} name)
  if(AXFOLD_${package}_NOTICE)
    file(COPY_FILE ${AXFOLD_${package}_NOTICE} ${folder}/${name}.txt)
    continue()
  endif()
  execute_process(COMMAND ${Python_EXECUTABLE} ${CMAKE_CURRENT_LIST_DIR}/notice.py ${name}
                          ${${package}_file} ${folder}/${name}.txt RESULT_VARIABLE failed)
  if(failed)
    message(${severity} "Found no licence for ${name}, of which ${${package}_file} is compiled in. "
                        "Give the path of its licence as -DAXFOLD_${package}_NOTICE=FILE")
  endif()
endforeach()
install(DIRECTORY ${folder} DESTINATION ${SKBUILD_METADATA_DIR}/licenses COMPONENT python)
