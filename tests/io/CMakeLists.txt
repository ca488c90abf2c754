add_unit_test(safetensors SOURCES safetensors.c LIBRARIES trainer_io)
add_unit_test(transpose SOURCES transpose.c LIBRARIES trainer_io)
