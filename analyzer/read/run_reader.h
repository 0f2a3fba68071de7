/* Replays a run that may span several files and may still grow. Reading on costs only what is new. */
#pragma once
#include "analyzer/read/profile.h"

struct run_reader;

/* Copies the request, and borrows what that points to. */
struct run_reader *run_reader_create(const struct load_request *request);
void run_reader_destroy(struct run_reader *reader);

/* Reads the run's next file, as far as it goes. After a failure the reader can only be destroyed. */
bool run_reader_add_file(struct run_reader *reader, const char *path, struct xt_error *err);

/* Reads what the last file has gained. False if it has been replaced by another recording. */
bool run_reader_catch_up(struct run_reader *reader);

/* Whether that file is the one that follows the last. */
bool run_reader_is_continued_by(const struct run_reader *reader, const char *path);

/* Whether most of what the reader holds is about stacks, processes and threads that the last file no longer has. */
bool run_reader_is_mostly_past(const struct run_reader *reader);

/*
 * Fills an empty profile with the run so far. Its cost follows the stacks, not the events. `next_path` is optional: a
 * file that may have appeared there meanwhile shows that the run goes on.
 */
bool run_reader_result(struct run_reader *reader, const char *next_path, struct profile *profile, struct xt_error *err);
