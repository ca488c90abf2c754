add_unit_test(checkpoint_files SOURCES files.c samples.c LIBRARIES trainer_checkpoint_disk)
add_unit_test(checkpoint_writer SOURCES writer.c samples.c LIBRARIES trainer_checkpoint_disk)
add_unit_test(checkpoint_best SOURCES best.c LIBRARIES trainer_engine)

# trainer, with faults to order.
add_executable(trainer_faulty faults.c)
target_link_libraries(trainer_faulty PRIVATE trainer_cli)
foreach(name comm_sum fdatasync fsync ftruncate mkdir rename symlink unlink)
  target_link_options(trainer_faulty PRIVATE LINKER:--wrap=${name})
endforeach()

add_e2e_tests(e2e "not slow and not cuda and not mounts"
  recovery/checkpoint_faults recovery/checkpoint_ranks recovery/longer_runs recovery/reruns)
add_python_test(e2e_checkpoint_mounts tests/e2e/recovery/test_checkpoint_faults.py -m mounts)
if(CUDA_ENABLED)
  add_python_test(simulated_checkpoints tests/e2e/recovery/test_checkpoints.py -m cuda)
endif()
