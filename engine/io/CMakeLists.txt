add_library(trainer_io STATIC safetensors_read.c safetensors_write.c transpose.c)
target_link_libraries(trainer_io PUBLIC trainer_base PRIVATE PkgConfig::JANSSON)
