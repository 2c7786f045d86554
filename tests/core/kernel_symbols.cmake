# Fails if one of OBJECTS exports code or data from outside the namespace of TARGET. The linker
# keeps one copy of each inline function, and might give every caller the one that needs AVX-512.

execute_process(COMMAND ${NM} --demangle --defined-only --extern-only ${OBJECTS}
                OUTPUT_VARIABLE symbols COMMAND_ERROR_IS_FATAL ANY)
if(NOT symbols MATCHES "axfold::cpu::${TARGET}::kKernels")
  message(FATAL_ERROR "These are not the kernels of ${TARGET}: ${OBJECTS}")
endif()

# A template instantiated for one of the target's own types is the target's alone, too.
string(REGEX REPLACE "[^\n]*(axfold::cpu::${TARGET}::|DW\\.ref\\.|\\.o:)[^\n]*" "" strays "${symbols}")
string(STRIP "${strays}" strays)
if(strays)
  message(FATAL_ERROR "The kernels of ${TARGET} define symbols that others may share:\n${strays}")
endif()
