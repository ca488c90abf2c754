# Writes PAGE from its template and the --help of PROGRAM.

# A build inside a job step inherits the launcher's variables, and only rank 0 prints the help.
set(ENV{TRAINER_ALONE} 1)
execute_process(COMMAND ${PROGRAM} --help
  COMMAND awk -v version=${VERSION} -f ${CMAKE_CURRENT_LIST_DIR}/from-help.awk
    - ${CMAKE_CURRENT_LIST_DIR}/${PAGE}.in
  OUTPUT_VARIABLE text COMMAND_ERROR_IS_FATAL ANY)
file(WRITE ${PAGE} "${text}")
