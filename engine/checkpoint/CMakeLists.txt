# The writer and its files know nothing of a job, so that its threads can be tested alone.
add_library(trainer_checkpoint_disk STATIC disk/files.c disk/shelf.c disk/writer.c)
target_link_libraries(trainer_checkpoint_disk PUBLIC trainer_io)

target_sources(trainer_engine PRIVATE
  best.c checkpointer.c contents.c digest.c ranks.c settings.c
  folder/aside.c folder/inspect.c folder/length.c folder/lock.c folder/marks.c folder/rewind.c)
target_link_libraries(trainer_engine PUBLIC trainer_checkpoint_disk)
target_include_directories(trainer_engine SYSTEM PRIVATE ${XXHASH_INCLUDE_DIRS})
