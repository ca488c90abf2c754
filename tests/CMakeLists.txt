add_library(test_support STATIC support/testing.c)
target_link_libraries(test_support PUBLIC trainer_base PkgConfig::CMOCKA)
target_compile_definitions(test_support PUBLIC SOURCE_DIR="${PROJECT_SOURCE_DIR}")

# add_unit_test(NAME SOURCES file... LIBRARIES target...). Exit status 77 is a skip.
function(add_unit_test name)
  cmake_parse_arguments(arg "" "" "SOURCES;LIBRARIES" ${ARGN})
  add_executable(test_${name} ${arg_SOURCES})
  target_link_libraries(test_${name} PRIVATE test_support ${arg_LIBRARIES})
  add_test(NAME ${name} COMMAND test_${name})
  set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 600)
endfunction()

add_subdirectory(cache)
add_subdirectory(config)
add_subdirectory(data)
add_subdirectory(detect)
add_subdirectory(io)
add_subdirectory(engine)
add_subdirectory(ops)

# The packaged Python comes first, because scripts/deps installs pytest for it.
find_program(TEST_PYTHON python3 HINTS /usr/bin)
function(add_python_test name)
  add_test(NAME ${name} COMMAND ${TEST_PYTHON} -B -m pytest -q ${ARGN}
    WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  set_tests_properties(${name} PROPERTIES TIMEOUT 900
    SKIP_REGULAR_EXPRESSION "\n[0-9]+ skipped(, [0-9]+ deselected)? in"
    ENVIRONMENT "TRAINER=$<TARGET_FILE:trainer>;MPIEXEC=${MPIEXEC_EXECUTABLE}")
  set_property(TEST ${name} APPEND PROPERTY ENVIRONMENT PYTEST_DISABLE_PLUGIN_AUTOLOAD=1)
  if(CUDA_ENABLED)
    set_property(TEST ${name} APPEND PROPERTY ENVIRONMENT
      SIM_TRAINER=$<TARGET_FILE:trainer_simulated>)
  endif()
endfunction()

# add_e2e_tests(PREFIX MARKS FOLDER/NAME...) runs e2e/FOLDER/test_NAME.py as PREFIX_NAME.
function(add_e2e_tests prefix marks)
  foreach(path ${ARGN})
    get_filename_component(folder ${path} DIRECTORY)
    get_filename_component(name ${path} NAME)
    add_python_test(${prefix}_${name} tests/e2e/${folder}/test_${name}.py -m ${marks})
  endforeach()
endfunction()

# Tests that can skip have a mark and an entry of their own, so that ctest shows the skip.
add_e2e_tests(e2e "not real_data and not slow and not cuda"
  commands/check commands/commands commands/errors commands/selftest commands/speed
  recovery/checkpoints training/accumulation training/class_names training/classes
  training/detectnet training/exact training/models training/precision training/pytorch_parity
  training/ranks)
add_e2e_tests(e2e "not real_data" input/augmentation input/image_files input/image_runs)
add_python_test(e2e_caching tests/e2e/input/test_caching.py -m "not slow")
add_python_test(e2e_slow tests/e2e -m slow)
add_python_test(real_data tests/e2e tests/scripts -m "real_data and not caffe")
if(NOT TRAINER_SANITIZE)
  add_python_test(scripts tests/scripts -m "not real_data and not cuda")
endif()
if(CUDA_ENABLED)
  add_subdirectory(cuda)
  add_subdirectory(sim)
  add_e2e_tests(simulated cuda commands/speed gpu/gpu_failures gpu/gpu_selftest gpu/gpu_trace
    gpu/gpu_training training/classes training/models training/precision)
  add_python_test(gpu_scripts tests/scripts -m cuda)
else()
  add_python_test(simulated_gpu tests/e2e tests/scripts -m cuda)
endif()
foreach(area checkpoint cluster comm compile counts footprint fuzz install plan report watch export
    lmdb tune caffe/import caffe/network caffe/solver caffe/text caffe/weights)
  add_subdirectory(${area})
endforeach()
