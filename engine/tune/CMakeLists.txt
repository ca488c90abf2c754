target_sources(trainer_engine PRIVATE describe.c record.c tuning.c)
