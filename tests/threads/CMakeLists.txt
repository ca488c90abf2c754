add_unit_test(loader_caches SOURCES caches.c LIBRARIES data_fixtures)
add_executable(race_canary canary.c)
target_link_libraries(race_canary PRIVATE Threads::Threads)
if(NOT TRAINER_SANITIZE_THREADS)
  return()
endif()

# The threads preset builds this target, and runs the tests with its label.
add_custom_target(threaded_tests DEPENDS race_canary)

# Linked again without the engine, which would take longer to build than all the rest.
add_executable(test_streams ../engine/test_streams.c)
target_link_libraries(test_streams PRIVATE test_support trainer_kernels)

foreach(name checkpoint_writer data_loader data_skipping loader_caches streams)
  add_dependencies(threaded_tests test_${name})
  add_test(NAME threads_${name} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/run.sh
    $<TARGET_FILE:race_canary> $<TARGET_FILE:test_${name}>)
  set_tests_properties(threads_${name} PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 300 LABELS threads)
endforeach()
