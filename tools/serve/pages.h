/* What the server answers, whatever carries it. Any thread may ask. */
#pragma once
#include <pthread.h>

#include "analyzer/model/report.h"
#include "analyzer/read/follower.h"

enum { MAX_SECONDS = 3600 };

struct pages {
	struct report_options options;
	size_t site_limit;
	struct follower follower;
	pthread_mutex_t lock; /* of the follower, and so that only one report takes memory at a time */
	_Atomic unsigned waiting;
	_Atomic bool is_stopping;
};

struct page {
	unsigned status; /* of HTTP */
	const char *type;
	char *body; /* the caller frees it */
	size_t size;
};

/* Set the first two members before. */
void pages_open(struct pages *pages);
void pages_close(struct pages *pages);

/* Reads what the trace has gained, so that a request has little left to read. */
bool pages_catch_up(struct pages *pages, struct xt_error *err);

/* `seconds` is the value of that parameter, or NULL. With it, this waits so long. */
struct page pages_get(struct pages *pages, const char *path, const char *seconds);

struct page page_of_text(unsigned status, const char *text);
