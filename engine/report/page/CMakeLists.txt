target_sources(trainer_engine PRIVATE
  history.c pictures.c report.c scalars.c
  events/events.c events/record.c
  html/axis.c html/chart.c html/curves.c html/frames.c html/markup.c html/matrix.c html/page.c
  html/resources.c html/settings.c html/style.c
  ../../eval/confusion.c)
