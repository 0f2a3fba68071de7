/* Moves a recording on to a new file, which opens with the processes that run and the blocks that they hold. */
#pragma once
#include "recorder/process_table.h"

/* Call it with the rings drained. The new file's opening is written when it returns. Returns the old file's errno. */
int carry_over(struct process_table *table, int fd);
