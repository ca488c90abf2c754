#include "tests/fuzz/targets/tensors.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_DATA_BYTES = 1 << 16 }; /* passes the pieces in which values are converted */

static size_t largest_offset(span header)
{
    char *text = span_text(header);
    size_t largest = 0;
    for (const char *c = text; (c = strstr(c, "data_offsets")) && (c = strchr(c, ','));) {
        size_t end = strtoul(c + 1, NULL, 10);
        largest = end > largest && end <= MAX_DATA_BYTES ? end : largest;
    }
    free(text);
    return largest;
}

char *assemble_file(size_t *size_bytes, span choices, span header, span data)
{
    size_t prefix_bytes = chosen(choices, "raw") ? 0 : LENGTH_BYTES;
    size_t data_bytes = chosen(choices, "short") ? data.size : largest_offset(header);
    data_bytes = prefix_bytes ? data_bytes : 0;
    *size_bytes = prefix_bytes + header.size + data_bytes;
    char *file = calloc(*size_bytes + 1, 1);
    expect(file);
    uint64_t length = header.size;
    char *end = mempcpy(mempcpy(file, &length, prefix_bytes), header.data, header.size);
    for (size_t i = 0; data.size && i < data_bytes; i++)
        end[i] = data.data[i % data.size];
    return file;
}

static job *create_job(bool fp16)
{
    put_text("tiny.ini", "[model]\nclasses = 2\n"
                         "[data]\nformat = synthetic\nshape = 1x3x3\nlimit = 8\n"
                         "[train]\nbatch_size = 2\nsteps = 4\n"
                         "[run]\ndevice = reference\nthreads = 1\n"
                         "[layer c]\ntype = conv\nchannels = 2\nkernel = 2\nbias = false\n"
                         "[layer n]\ntype = batch_norm\n"
                         "[layer f]\ntype = linear\nchannels = 2\n");
    const char *override = fp16 ? "train.precision=fp16" : "optimizer.type=adam";
    config *cfg;
    comm *alone;
    job *j;
    expect(config_load(&cfg, "tiny.ini", &override, 1) == OK && comm_create_solo(&alone) == OK);
    core_count cores;
    expect(cores_count(&cores, alone) == OK);
    expect(job_create(&j, JOB_TRAIN, cfg, alone, cores, NULL) == OK);
    expect(executor_connect(j->executor) == OK);
    return j;
}

job *tiny_job(bool fp16)
{
    static job *jobs[2];
    if (!jobs[fp16])
        jobs[fp16] = create_job(fp16);
    return jobs[fp16];
}
