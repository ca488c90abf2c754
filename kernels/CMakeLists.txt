if(TRAINER_SANITIZE)
  add_compile_options(-O2)
endif()

add_library(trainer_kernels STATIC
  host/bookkeeping.c host/program.c host/stream.c load/census.c load/module.c
  ref/activation.c ref/backend.c ref/batch_norm.c ref/conv.c ref/elementwise.c ref/loss.c
  ref/lrn.c ref/mean_image.c ref/pool.c ref/update.c
  cpu/backend.c cpu/linear.c cpu/loss.c cpu/pool.c cpu/update.c
  cpu/conv/choose.c cpu/conv/library.c cpu/norm/batch_norm.c cpu/norm/lrn.c
  cpu/pointwise/activation.c cpu/pointwise/elementwise.c cpu/pointwise/map.c
  cpu/pointwise/mean_image.c)
target_link_libraries(trainer_kernels PUBLIC trainer_base PRIVATE dnnl OpenMP::OpenMP_C
  ${CMAKE_DL_LIBS})
target_link_options(trainer_kernels INTERFACE
  LINKER:--dynamic-list=${CMAKE_CURRENT_SOURCE_DIR}/load/imports.list)

add_subdirectory(cpu/wide)

# The program refuses a CUDA module that was built from other headers.
file(GLOB shared_headers *.h math/*.h cuda/module.h)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${shared_headers})
set(interface ${PROJECT_VERSION})
foreach(header ${shared_headers})
  file(SHA256 ${header} digest)
  string(SHA256 interface "${interface}${digest}")
endforeach()
set_source_files_properties(load/module.c PROPERTIES
  COMPILE_DEFINITIONS CUDA_INTERFACE="${interface}")

if(CUDA_ENABLED)
  add_subdirectory(cuda)
endif()
