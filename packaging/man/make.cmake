# Writes PAGE from its template and the --help of PROGRAM.

# A build inside a job step inherits the launcher's variables, and must not start MPI.
foreach(name OMPI_COMM_WORLD_SIZE PMIX_RANK PMI_RANK)
  unset(ENV{${name}})
endforeach()
execute_process(COMMAND ${PROGRAM} --help
  COMMAND awk -v version=${VERSION} -f ${CMAKE_CURRENT_LIST_DIR}/from-help.awk
    - ${CMAKE_CURRENT_LIST_DIR}/${PAGE}.in
  OUTPUT_VARIABLE text COMMAND_ERROR_IS_FATAL ANY)
file(WRITE ${PAGE} "${text}")
