# Each header in src/reducers/families is a family. It gets a source of its own for the CPU targets,
# and one for CUDA, so that a change to it rebuilds no other.

set(AXFOLD_GENERATED_DIR ${PROJECT_BINARY_DIR}/generated)
file(GLOB headers CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/reducers/families/*.h)
foreach(header IN LISTS headers)
  cmake_path(GET header STEM file)
  string(REPLACE _ ";" words ${file})
  set(family "")
  foreach(word IN LISTS words)
    string(SUBSTRING ${word} 0 1 initial)
    string(SUBSTRING ${word} 1 -1 rest)
    string(TOUPPER ${initial} initial)
    string(APPEND family ${initial}${rest})
  endforeach()

  file(CONFIGURE OUTPUT ${AXFOLD_GENERATED_DIR}/${file}.cc @ONLY CONTENT [[
#include "cpu/kernels/family.h"
#include "reducers/families/@file@.h"
template struct axfold::cpu::AXFOLD_TARGET::FamilyKernels<axfold::reducers::@family@>;
]])
  file(CONFIGURE OUTPUT ${AXFOLD_GENERATED_DIR}/${file}.cu @ONLY CONTENT [[
#include "cuda/kernels/family.cuh"
#include "reducers/families/@file@.h"
template struct axfold::cuda::FamilyKernels<axfold::reducers::@family@>;
]])
  list(APPEND AXFOLD_CPU_FAMILIES ${AXFOLD_GENERATED_DIR}/${file}.cc)
  list(APPEND AXFOLD_CUDA_FAMILIES ${AXFOLD_GENERATED_DIR}/${file}.cu)
  list(APPEND family_types "struct ${family}")
  string(APPEND family_includes "#include \"reducers/families/${file}.h\"\n")
endforeach()

list(JOIN family_types ", " family_types)
file(CONFIGURE OUTPUT ${AXFOLD_GENERATED_DIR}/family_names.h @ONLY CONTENT [[
#pragma once
namespace axfold::reducers {
template <template <class...> class Use>
using WithFamilies = Use<@family_types@>;
}
]])
file(CONFIGURE OUTPUT ${AXFOLD_GENERATED_DIR}/all_families.h @ONLY CONTENT [[
#pragma once
#include "family_names.h"
@family_includes@]])
