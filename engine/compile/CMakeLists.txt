target_sources(trainer_engine PRIVATE
  buckets.c code.c filters.c layout.c lower.c plan.c
  fusion/gather.c fusion/gradients.c fusion/siblings.c
  memory/passes.c memory/place.c memory/planner.c memory/recompute.c memory/segments.c)
