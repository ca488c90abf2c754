target_sources(trainer_engine PRIVATE host.c program.c)
target_sources(trainer_engine PRIVATE ../models/weights_start.c ../models/weights_write.c)
