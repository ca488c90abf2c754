add_library(trainer_comm STATIC comm.c launch.c linger.c
  machine/cgroup.c machine/cores.c machine/memory.c machine/process.c
  ring/fifo.c ring/links.c ring/ring.c)
target_link_libraries(trainer_comm PUBLIC trainer_base PRIVATE MPI::MPI_C OpenMP::OpenMP_C)
