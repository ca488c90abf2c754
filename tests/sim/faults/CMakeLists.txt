# Planted faults. Each is a copy of the simulated set-up with one mistake made in one source file,
# and its entry passes only if a test that is green without the mistake turns red, for that reason.

# plant(NAME FILE RIGHT_TEXT WRONG_TEXT TEST SYMPTOM [FILE_THAT_INCLUDES_IT])
function(plant name file right wrong test symptom)
  set(folder ${CMAKE_CURRENT_BINARY_DIR}/${name})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/${file})
  file(READ ${PROJECT_SOURCE_DIR}/${file} source)
  string(FIND "${source}" "${right}" first)
  string(FIND "${source}" "${right}" last REVERSE)
  if(first EQUAL -1 OR NOT first EQUAL last)
    add_test(NAME fault_${name} COMMAND ${CMAKE_COMMAND} -E echo
      "${file} no longer has the text to replace, or has it twice; plant this fault anew")
    set_tests_properties(fault_${name} PROPERTIES WILL_FAIL TRUE)
    return()
  endif()
  string(REPLACE "${right}" "${wrong}" source "${source}")
  file(WRITE ${folder}/source.in "${source}")
  configure_file(${folder}/source.in ${folder}/${file} COPYONLY)

  # The copy takes the place of the original: among the module's objects, or ahead of the engine's
  # archive. A changed header is found ahead of the original by the one file that is built again.
  set(copy ${folder}/${file})
  if(ARGC GREATER 6)
    set(file ${ARGV6})
    configure_file(${PROJECT_SOURCE_DIR}/${file} ${folder}/${file} COPYONLY)
    set(copy ${folder}/${file})
  endif()
  if(file MATCHES "^kernels/cuda/(.*)")
    set(objects "$<TARGET_OBJECTS:simulated_module>;$<TARGET_OBJECTS:trainer_cuda_host>")
    add_simulated_module(fault_${name} ${copy} "$<FILTER:${objects},EXCLUDE,/${CMAKE_MATCH_1}[.]o$>")
    set(other_half trainer_simulated)
  else()
    add_simulated_program(fault_${name} ${copy})
    set(other_half simulated_module)
  endif()
  target_include_directories(fault_${name} BEFORE PRIVATE ${folder})
  target_compile_options(fault_${name} PRIVATE -w -O1)
  set_target_properties(fault_${name} PROPERTIES
    RUNTIME_OUTPUT_DIRECTORY ${folder} LIBRARY_OUTPUT_DIRECTORY ${folder})
  add_custom_target(fault_${name}_folder ALL
    COMMAND ${CMAKE_COMMAND} -E copy_if_different $<TARGET_FILE:${other_half}> ${folder})
  add_dependencies(fault_${name} trainer_simulated)
  add_dependencies(fault_${name}_folder fault_${name})

  add_python_test(fault_${name} -x --tb=short tests/e2e/gpu/${test})
  set_property(TEST fault_${name} APPEND PROPERTY ENVIRONMENT SIM_TRAINER=${folder}/trainer)
  set_tests_properties(fault_${name} PROPERTIES PASS_REGULAR_EXPRESSION "${symptom}.*\n1 failed")
endfunction()

plant(dropped_syncthreads kernels/cuda/device/common/columns.cuh
  "__syncthreads();" ""
  test_gpu_training.py::test_two_ranks_match_the_cpu[noisy-fp32] "not finite"
  kernels/cuda/device/norm/batch_norm.cu)

plant(dropped_wait_for_input engine/device/executor.c
  "TRY(be->stream_wait_event(l->stream, filled));" ""
  test_gpu_training.py::test_three_ranks_match_numpy "Not equal to tolerance")

plant(dropped_wait_for_staging engine/device/executor.c
  "TRY(be->stream_wait_event(s->stream, s->emptied));" ""
  test_gpu_training.py::test_three_ranks_match_numpy "Not equal to tolerance")

plant(dropped_wait_for_gradients engine/device/reducer.c
  "TRY(be->stream_wait_event(r->stream, r->complete));" ""
  test_gpu_training.py::test_three_ranks_match_numpy "other weights than rank")

plant(dropped_wait_for_nccl engine/device/reducer.c
  "return be->stream_wait_event(r->with.stream, r->reduced);" "return OK;"
  test_gpu_training.py::test_three_ranks_match_numpy "other weights than rank")

# Counted from -1 for the warm-up, so this is right for as long as nothing is captured.
plant(rate_passed_by_value kernels/cuda/device/step/bookkeeping.cu
  [[return launch(begin_update_kernel, 1, 1, on, (step_state *)call->out[0].data,
                  call->params.begin_update,]]
  [[static int64_t step = -1;
    begin_update_params now = call->params.begin_update;
    now.schedule = {SCHEDULE_CONSTANT, schedule_rate(&now.schedule, step++)};
    return launch(begin_update_kernel, 1, 1, on, (step_state *)call->out[0].data, now,]]
  test_gpu_training.py::test_two_ranks_match_the_cpu[noisy-fp32] "assert run.series..lr..")

plant(swapped_leading_dimension kernels/cuda/libraries/linear.c
  ".ld = inputs}, y = {t.y, CUBLAS_OP_N, .ld = outputs}"
  ".ld = outputs}, y = {t.y, CUBLAS_OP_N, .ld = inputs}"
  test_gpu_training.py::test_three_ranks_match_numpy "cublasGemmEx failed")

plant(host_reads_device_memory engine/device/transfer.c
  "return executor_transfer(ex, out, executor_step_address(ex), sizeof *out, false);"
  "return memcpy(out, executor_step_address(ex), sizeof *out), OK;"
  test_gpu_training.py::test_three_ranks_match_numpy "simulated GPU: the host")

plant(slot_refilled_too_early engine/run/feed.c
  "TRY(be->event_wait(oldest->copied));" ";"
  test_gpu_training.py::test_three_ranks_match_numpy "Not equal to tolerance")

plant(skipped_collective engine/device/reducer.c
  "r->facts.steps++;" "if (++r->facts.steps == 3 && comm_rank(r->with.ranks) == 1) return OK;"
  test_gpu_training.py::test_three_ranks_match_numpy "simulated GPU: [^\n]*(rank|all-reduce)")
