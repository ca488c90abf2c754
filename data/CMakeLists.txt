add_messages(caffe_messages caffe/messages.proto)

add_library(trainer_data STATIC
  dataset.c file_log.c targets.c loading/loader.c loading/sample.c loading/sampler.c
  augment/colour.c augment/jitter.c augment/plan.c augment/warp.c
  cache/cache.c cache/disk.c cache/mapping.c cache/memory.c cache/sweep.c
  caffe/boxes.c caffe/datum.c caffe/label_ids.c caffe/mean.c
  footprint/sizes.c footprint/survey.c
  formats/census.c formats/idx.c formats/kitti/kitti.c formats/kitti/labels.c formats/kitti/layout.c
  formats/cifar.c formats/classes.c formats/reading.c formats/spelling.c formats/synthetic.c
  problems.c
  formats/files/finder.c formats/files/folder.c formats/files/index.c formats/files/list.c
  formats/files/layout.c formats/files/listing.c formats/files/root.c formats/files/table.c
  formats/lmdb/database.c formats/lmdb/guard.c formats/lmdb/index.c formats/lmdb/labels.c
  formats/lmdb/layout.c formats/lmdb/lmdb.c
  images/codecs/bmp.c images/codecs/jpeg.c images/codecs/png.c
  images/buffer.c images/decode.c images/framing.c images/image.c images/orientation.c
  images/resize.c)
target_link_libraries(trainer_data
  PUBLIC trainer_base caffe_messages
  PRIVATE PkgConfig::JPEG lmdb PkgConfig::PNG PkgConfig::ZLIB)
target_include_directories(trainer_data SYSTEM PRIVATE ${XXHASH_INCLUDE_DIRS})

add_subdirectory(scenes)
