add_library(trainer_config STATIC
  compare.c config.c format.c layers.c reader.c rules.c store.c
  keys/help.c keys/keys.c keys/lookup.c
  value/duration.c value/expand.c value/parse.c value/print.c)
target_link_libraries(trainer_config PUBLIC trainer_base)
