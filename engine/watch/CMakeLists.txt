target_sources(trainer_engine PRIVATE
  input.c notes.c stall.c stopper.c timetable.c verdict.c watch.c)
