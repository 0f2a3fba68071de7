/* The table of sections, and the making of a document from it. */
#pragma once
#include "analyzer/model/budget.h"
#include "analyzer/sections/document.h"

enum { MAX_SECTIONS = 32 };

/* The text report's width, and the height of its first screen. */
enum { TEXT_COLUMNS = 100, FIRST_SCREEN_LINES = 24 };

enum section_place {
	PLACE_BODY,
	PLACE_FIRST_SCREEN,
	PLACE_LEAD,     /* next; like the first screen, a summary has it at the top, with no title */
	PLACE_APPENDIX, /* in text, after the closing lines */
};

typedef void section_builder(struct section *section);

struct section_type {
	const char *key;     /* never changes */
	const char *title;   /* "Resident memory" */
	const char *heading; /* in text, "RESIDENT MEMORY"; NULL for none */
	section_builder *build;
	enum metric metric; /* for a builder that serves several */
	enum section_place place;

	const char *flag; /* NULL: always shown. With no `help`, it is the flag of the section before. */
	const char *help;
	char letter;
	bool flag_takes_bool; /* as heaptrack_print's do */
	bool is_default;
	bool decides_itself; /* it is built even if not asked for, and may then stay empty */

	bool always_in_json;
	int json_order;         /* of released keys; 0 comes after them all */
	const char *json_group; /* the object that holds its tables; NULL for the top level */
};

extern const struct section_type section_types[];
extern const size_t section_type_count;

struct section_options {
	bool shown[MAX_SECTIONS]; /* beside section_types */
	size_t site_limit;        /* rows of each table */
	size_t path_limit, path_depth;
	bool merge_backtraces; /* false ranks whole stacks instead of sites */
	bool sites_only;       /* leaves out call paths and whole stacks, whatever the three above say */
	bool summary_only;     /* the first screen alone */
	bool is_brief;         /* for text: small entries are summed up, and the limits are lowered until it is short */
	size_t entry_limit;    /* if not 0, a lower site_limit for the sections that are shown unasked */
};

/* xtrack_print's defaults. */
struct section_options default_section_options(void);

void show_all_sections(struct section_options *options);
bool section_is_shown(const struct section_options *options, const char *key);

static inline bool section_leads(const struct section_type *type)
{
	return type->place == PLACE_FIRST_SCREEN || type->place == PLACE_LEAD;
}

static inline size_t entry_limit(const struct section_options *options)
{
	return options->entry_limit ?: options->site_limit;
}

/* The caller destroys the document, and does not move it. The report must outlive it. */
void document_build(struct document *document, const struct report *report, const struct section_options *options);
