target_sources(trainer_engine PRIVATE buckets.c code.c layout.c lower.c plan.c planner.c)
