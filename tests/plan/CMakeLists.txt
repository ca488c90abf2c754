add_unit_test(plan_search SOURCES search.c LIBRARIES trainer_engine)

add_e2e_tests(e2e "not slow and not cuda" memory/filters memory/fitting memory/plan)
if(CUDA_ENABLED)
  add_e2e_tests(simulated cuda memory/filters memory/fitting memory/plan)
endif()
