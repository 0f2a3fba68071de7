/* A ledger in a trace's closing summary. */
#pragma once
#include "common/trace/catalog.h"
#include "common/trace/ledger.h"
#include "common/trace/writer.h"

/* The metrics that format 1 stores, in the order of their variances. Never extended: a new metric needs a new section.
 */
static const enum metric summary_metrics[] = { METRIC_ALLOCATIONS, METRIC_TEMPORARY, METRIC_PEAK, METRIC_LEAKED };

void summary_write(struct trace_writer *writer, enum ledger_id id, const struct ledger *ledger);

/* Adds one packet's entries to the ledger. Returns false if one is invalid; the ledger is then of no use. */
bool summary_read(struct ledger *ledger, const struct catalog *catalog, struct cursor *sections);

/* Whether a ledger that was read to its end has all its parts, and they add up. */
bool summary_is_consistent(const struct ledger *ledger, const struct catalog *catalog);
