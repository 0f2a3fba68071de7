/* The encoding of a leak check's entries. A reader adds one to the catalog, or returns false if it is invalid. */
#pragma once
#include "common/base/bytes.h"
#include "common/trace/catalog.h"

void lost_row_write(buffer *out, const struct lost_row *row);
void holder_row_write(buffer *out, const struct holder_row *row);
void leak_check_write(buffer *out, const struct leak_check *check);
bool lost_row_read(struct catalog *catalog, struct cursor *in);
bool holder_row_read(struct catalog *catalog, struct cursor *in);
bool leak_check_read(struct catalog *catalog, struct cursor *in);
