target_sources(trainer_engine PRIVATE
  describe.c fit.c outlook.c print.c refusal.c room.c search.c shape.c
  scaling/model.c scaling/print.c)
