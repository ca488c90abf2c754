if(TRAINER_SANITIZE)
  return()
endif()

# The lock is for the build folder's list of installed files, which each of these writes.
function(add_install_test name)
  add_python_test(${name} ${ARGN})
  set_property(TEST ${name} APPEND PROPERTY ENVIRONMENT CMAKE_COMMAND=${CMAKE_COMMAND})
  set_property(TEST ${name} PROPERTY RESOURCE_LOCK install_manifest)
endfunction()
add_install_test(install tests/install/test_prefix.py tests/install/test_completion.py -m "not cuda")
add_install_test(install_cuda tests/install/test_prefix.py -m cuda)
add_install_test(install_manual tests/install/test_manual.py)
add_install_test(install_deb tests/install/test_deb.py)
