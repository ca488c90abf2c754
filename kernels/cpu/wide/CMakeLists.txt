if(TRAINER_SANITIZE)
  add_compile_options(-O1)
endif()

function(add_vector_set name lanes)
  cmake_parse_arguments(arg "" "" "SOURCES;OPTIONS" ${ARGN})
  add_library(vectors_${name} OBJECT activation.c excite.c lrn.c max_pool.c norm.c peak.c
    ${arg_SOURCES})
  target_compile_definitions(vectors_${name} PRIVATE VECTOR_SET=${name} VECTOR_LANES=${lanes})
  target_compile_options(vectors_${name} PRIVATE ${arg_OPTIONS})
  target_link_libraries(vectors_${name} PRIVATE OpenMP::OpenMP_C)
  target_sources(trainer_kernels PRIVATE $<TARGET_OBJECTS:vectors_${name}>)
endfunction()

add_vector_set(baseline 4)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64|amd64")
  set(convolutions bias.c depthwise.c filter_sums.c products.c scatter.c stem.c strips.c
    tile_sums.c tiles.c winograd.c)
  list(TRANSFORM convolutions PREPEND conv/)
  list(APPEND convolutions product/floats.c product/pairs.c product/panels.c)
  set_source_files_properties(${convolutions} PROPERTIES COMPILE_OPTIONS -ffp-contract=fast)
  add_vector_set(avx2 8 SOURCES ${convolutions} OPTIONS -mavx2 -mfma)
  add_vector_set(avx512 16 SOURCES ${convolutions} OPTIONS -mavx512f -mavx512dq -mavx512vl
    -mavx512bw -mavx512bf16 -mfma)
endif()
