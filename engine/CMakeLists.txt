add_subdirectory(caffe/text)
add_subdirectory(caffe/network)
add_subdirectory(config)
add_subdirectory(detect)
add_subdirectory(io)

add_library(trainer_engine STATIC
  graph/fuse.c graph/graph.c
  models/detectnet.c models/freeze.c models/input.c models/input_notes.c models/layers.c models/model.c
  models/weights.c models/weights_start.c models/weights_write.c
  models/named/catalogue.c models/named/efficientnet.c models/named/googlenet.c models/named/parts.c
  models/named/resnet.c
  device/device.c device/executor.c device/host_sums.c device/lane.c device/reducer.c
  device/transfer.c
  run/batching.c run/caches.c run/choices.c run/feed.c run/job.c run/state.c
  run/sizes.c
  run/loop/stepper.c run/loop/train.c run/loop/trips.c
  classes/names.c classes/ranking.c classes/weights.c
  check/copies.c check/findings.c check/survey.c
  eval/figures.c eval/scores.c eval/validate.c
  report/banner.c report/banner_batch.c
  report/folder.c report/json.c report/metrics.c report/progress.c
  report/speed/epochs.c report/speed/split.c report/speed/verdict.c report/terminal.c
  bench/measure.c bench/print.c bench/counts/count.c bench/counts/least.c bench/counts/print.c
  bench/ops/ceilings.c bench/ops/measure.c bench/ops/print.c bench/ops/stopwatch.c)
target_link_libraries(trainer_engine PUBLIC
  trainer_comm trainer_config trainer_data trainer_detect trainer_io trainer_kernels
  PkgConfig::JANSSON)

add_subdirectory(caffe/import)
add_subdirectory(caffe/layers)
add_subdirectory(caffe/weights)
add_subdirectory(checkpoint)
add_subdirectory(compile)
add_subdirectory(export)
add_subdirectory(footprint)
add_subdirectory(ops)
add_subdirectory(plan)
add_subdirectory(report/caffe)
add_subdirectory(report/page)
add_subdirectory(selftest)
add_subdirectory(tune)
add_subdirectory(watch)

# Objects, because the simulated GPU's tests link a second program from them.
add_library(trainer_cli OBJECT
  cli/arguments.c cli/bench.c cli/cautions.c cli/check.c cli/eval.c cli/export.c cli/import.c
  cli/main.c cli/plan.c cli/predict.c cli/selftest.c cli/train.c)
target_link_libraries(trainer_cli PUBLIC trainer_engine trainer_selftest)
target_compile_definitions(trainer_cli PRIVATE TRAINER_VERSION="${PROJECT_VERSION}")

add_executable(trainer)
target_link_libraries(trainer PRIVATE trainer_cli)
set_target_properties(trainer PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
