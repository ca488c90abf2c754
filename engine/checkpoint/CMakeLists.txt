target_sources(trainer_engine PRIVATE checkpointer.c)
