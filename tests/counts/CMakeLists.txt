add_python_test(counts tests/counts -m "not cuda")
if(CUDA_ENABLED)
  add_python_test(simulated_counts tests/counts -m cuda)
endif()
