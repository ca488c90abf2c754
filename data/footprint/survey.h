/* How large a set's pictures are, from the headers of some of its files. */
#ifndef DATA_FOOTPRINT_SURVEY_H
#define DATA_FOOTPRINT_SURVEY_H

#include "data/dataset.h"
#include "data/images/decode.h"

/* Their mean size is then known to about 3%, if sizes vary by half of it. */
enum { SURVEY_FILES = 256 };

typedef struct size_survey {
    int count; /* files that cannot be read are left out */
    image_header headers[SURVEY_FILES];
} size_survey;

/* Of a set that has_files. It always looks at the same files, and only the first call reads them.
 * The set owns the result. For one thread only; NULL means no memory. */
const size_survey *dataset_survey(const dataset *set);

/* Takes a survey, which the caller frees. */
size_survey *survey_create(const dataset *set);

#endif
