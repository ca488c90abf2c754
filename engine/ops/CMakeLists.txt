target_sources(trainer_engine PRIVATE
  activation.c batch_norm.c binary.c concat.c conv.c dropout.c loss.c lrn.c norm_groups.c
  normalize.c pool.c rearrange.c scale.c shapes.c)
