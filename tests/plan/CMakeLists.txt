add_unit_test(plan_search SOURCES search.c LIBRARIES trainer_engine)

foreach(name fitting plan)
  add_python_test(e2e_${name} tests/e2e/test_${name}.py -m "not slow and not cuda")
  if(CUDA_ENABLED)
    add_python_test(simulated_${name} tests/e2e/test_${name}.py -m cuda)
  endif()
endforeach()
