target_sources(trainer_engine PRIVATE host.c program.c)
