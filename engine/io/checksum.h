/* A checksum that a safetensors file carries in its own metadata: XXH3 of every byte of the file,
 * with the checksum's digits taken as zeros. It is found without parsing the header, so damage
 * there cannot pass for another kind of file. */
#ifndef ENGINE_IO_CHECKSUM_H
#define ENGINE_IO_CHECKSUM_H

#include "base/file.h"

/* A writer puts this pair in the metadata, so that it ends within the first CHECKSUM_REACH_BYTES.
 */
#define CHECKSUM_KEY "trainer_checksum"
#define CHECKSUM_BLANK "0000000000000000"
enum { CHECKSUM_REACH_BYTES = 512 };

/* All that a file holds. The first write that it makes must include the pair. */
typedef struct {
    status (*write)(byte_sink to, void *context);
    void *context;
} file_contents;

/* Writes the contents into a new draft, and fills in the checksum. */
status checksum_write(file_draft *draft, file_contents contents);

typedef enum { CHECKSUM_ABSENT, CHECKSUM_RIGHT, CHECKSUM_WRONG } checksum_verdict;

/* Reads the whole file, and fails only if it cannot. */
status checksum_examine(checksum_verdict *out, const char *path);

/* Fails if the file has a wrong checksum. Any other fault is left for its reader to describe. */
status checksum_refuse_wrong(const char *path);

/* Evaluates to the failure for CHECKSUM_WRONG. */
#define fail_checksum(path) fail(ERR_INPUT, "%s: is damaged: it does not match its checksum", path)

#endif
