#include "data/footprint/survey.h"

#include "base/rng.h"
#include "base/util.h"
#include "data/formats/reading.h"
#include "data/loading/sampler.h"

#include <stdlib.h>

size_survey *survey_create(const dataset *set)
{
    size_survey *survey = calloc(1, sizeof *survey);
    int64_t count = dataset_describe(set)->count;
    image_scratch scratch = {0};
    for (int64_t i = 0; survey && i < min_i64(count, SURVEY_FILES); i++) {
        int64_t index = sampler_permute(rng_key(0, RNG_SHUFFLE), count, i);
        survey->count +=
            dataset_header(&survey->headers[survey->count], &scratch, set, index) == OK;
    }
    image_scratch_release(&scratch);
    return survey;
}
