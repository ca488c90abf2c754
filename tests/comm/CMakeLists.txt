add_library(rank_checks OBJECT ranks.c)
target_link_libraries(rank_checks PUBLIC trainer_engine trainer_selftest)
add_executable(check_ranks)
target_link_libraries(check_ranks PRIVATE rank_checks)

add_python_test(comm tests/comm -m "not cuda")
if(CUDA_ENABLED)
  # Beside the simulated trainer, where it finds that module.
  add_executable(check_ranks_simulated)
  target_link_libraries(check_ranks_simulated PRIVATE rank_checks
    -Wl,--push-state,--no-as-needed simulated_driver -Wl,--pop-state)
  set_target_properties(check_ranks_simulated PROPERTIES OUTPUT_NAME check_ranks LINKER_LANGUAGE C
    RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/sim)
  add_dependencies(check_ranks_simulated simulated_module)
  add_python_test(simulated_comm tests/comm -m cuda)
endif()
