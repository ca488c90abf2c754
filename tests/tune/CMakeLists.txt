add_unit_test(tune_record SOURCES record.c LIBRARIES trainer_engine)
if(CUDA_ENABLED)
  add_python_test(simulated_tuning tests/tune/test_tuning.py -m cuda)
endif()
