add_library(op_harness STATIC fixture.c gradients.c kernels.c)
target_link_libraries(op_harness PUBLIC test_support trainer_engine)

foreach(name activation batch_norm conv elementwise graphs groups loss lrn narrow pool slices update)
  add_unit_test(op_${name} SOURCES test_${name}.c LIBRARIES op_harness)
endforeach()

# The vector code again, for the narrower instruction sets. The first leaves convolutions to oneDNN.
# Without AVX-512, the runs above are already AVX2's.
file(STRINGS /proc/cpuinfo has_avx512 REGEX avx512f LIMIT_COUNT 1)
foreach(set SSE41 AVX2)
  foreach(name activation batch_norm conv groups lrn pool)
    if(NOT TRAINER_SANITIZE AND (set STREQUAL SSE41 OR has_avx512))
      add_test(NAME op_${name}_${set} COMMAND test_op_${name})
      set_tests_properties(op_${name}_${set} PROPERTIES ENVIRONMENT DNNL_MAX_CPU_ISA=${set})
    endif()
  endforeach()
endforeach()
