set(sources scenario.cpp test_capture.cpp test_kernels.cpp test_machine.cpp test_memory.cpp
  test_streams.cpp)
add_library(simulator_scenarios OBJECT ${sources})
target_link_libraries(simulator_scenarios PUBLIC simulated_kernels simulated_driver)

add_executable(test_simulator)
target_link_libraries(test_simulator PRIVATE simulator_scenarios)
add_test(NAME simulator COMMAND test_simulator)

# The same, with the fibers and the page protection that hosts other than x86-64 use.
add_executable(test_simulator_portable ../device/executor.cpp ../device/fiber.cpp no_protection_keys.c)
target_compile_definitions(test_simulator_portable PRIVATE SIM_PORTABLE_FIBERS)
target_link_libraries(test_simulator_portable PRIVATE simulator_scenarios)
add_test(NAME simulator_portable COMMAND test_simulator_portable)
set_tests_properties(simulator simulator_portable PROPERTIES TIMEOUT 120)
