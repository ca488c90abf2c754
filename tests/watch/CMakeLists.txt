add_unit_test(watch_verdict SOURCES verdict.c LIBRARIES trainer_engine)

# Preloaded into trainer by tests/e2e/hitches.py.
add_library(hitch MODULE hitch.c)
target_link_libraries(hitch PRIVATE MPI::MPI_C)

add_python_test(e2e_stopping tests/e2e/recovery/test_stopping.py -m "not slow and not cuda")
add_python_test(e2e_stalls tests/e2e/recovery/test_stalls.py -m "not slow and not cuda")
if(CUDA_ENABLED)
  add_python_test(simulated_stopping tests/e2e/recovery/test_stopping.py tests/e2e/recovery/test_stalls.py -m cuda)
endif()
