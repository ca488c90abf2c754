add_library(trainer_comm STATIC cgroup.c comm.c cores.c launch.c linger.c memory.c process.c
  ring/fifo.c ring/links.c ring/ring.c)
target_link_libraries(trainer_comm PUBLIC trainer_base PRIVATE MPI::MPI_C OpenMP::OpenMP_C)
