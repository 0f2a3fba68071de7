/* Deals with the records that carry a payload. */
#pragma once
#include "recorder/drain/source.h"

/* False, with the cause in the source, if the record makes no sense. */
bool sized_record_apply(struct source *source, struct lane *lane, struct record record);
