add_unit_test(export_new_op SOURCES new_op.c LIBRARIES trainer_engine)
add_python_test(export_command tests/export/test_export_command.py)

if(NOT TRAINER_SANITIZE)
  # scripts/test makes it.
  set(venv ${PROJECT_SOURCE_DIR}/build/onnx-venv)
  if(EXISTS ${venv}/stamp)
    set(TEST_PYTHON ${venv}/bin/python)
  endif()
  add_python_test(export_onnx tests/export/test_export_onnx.py -m onnx)
endif()
