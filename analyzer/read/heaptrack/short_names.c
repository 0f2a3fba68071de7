#include "analyzer/read/heaptrack/short_names.h"

#include "analyzer/read/function_name.h"

#define AMBIGUOUS UINT32_MAX

/* What two symbols must have in common, besides the name of their file. */
enum clue { OWN_NAME = 1, TEMPLATES = 2, SCOPE = 4, CALLER = 8, LINE = 16 };

/* The first that fits just one function decides. Lines move from build to build, so they only tell namesakes apart. */
static const unsigned clue_sets[] = {
	OWN_NAME | TEMPLATES | CALLER,
	OWN_NAME | TEMPLATES | CALLER | LINE,
	OWN_NAME | CALLER,
	OWN_NAME | CALLER | LINE,
	OWN_NAME,
	OWN_NAME | LINE,
	/* For a name that is only a scope */
	SCOPE | CALLER,
	SCOPE | CALLER | LINE,
	SCOPE | LINE,
};

/* Hashes of a name's parts. The own name is the last part, and its hashes are 0 if it is empty. */
struct digest {
	uint64_t whole, scope, own_name, own_name_with_templates;
	bool is_known, has_parameters;
};

struct side {
	struct catalog *catalog;
	VEC(struct digest) digests; /* by name */
};

static uint64_t hash_text(const char *text)
{
	return *text ? hash_bytes(0, text, strlen(text)) : 0;
}

/* heaptrack leaves anonymous namespaces out. */
static uint64_t hash_scope(const char *name)
{
	static const char anonymous[] = "(anonymous namespace)::";
	uint64_t hash = 0;

	for (const char *at = name, *end = function_name_last_part(name); at < end;) {
		if (starts_with(at, anonymous))
			at += strlen(anonymous);
		else
			hash = hash_word(hash, *at++);
	}
	return hash;
}

static struct digest digest_of(struct side *side, name_id name)
{
	vec_extend(&side->digests, (size_t)name + 1);
	if (side->digests.items[name].is_known)
		return side->digests.items[name];

	const char *text = catalog_text(side->catalog, name);
	AUTO_FREE char *matched = function_name_reduce(text, NAME_TEMPLATES), *brief = function_name_reduce(text, 0);

	side->digests.items[name] = (struct digest){
		.whole = hash_text(matched),
		.scope = hash_scope(brief),
		.own_name = hash_text(function_name_last_part(brief)),
		.own_name_with_templates = hash_text(function_name_last_part(matched)),
		.is_known = true,
		.has_parameters = function_name_has_parameters(text),
	};
	return side->digests.items[name];
}

static uint64_t key_of(struct side *side, const struct symbol *symbol, name_id caller, unsigned clues)
{
	struct digest name = digest_of(side, symbol->function);
	uint64_t key = hash_word(hash_text(basename(catalog_text(side->catalog, symbol->file))), clues);

	key = hash_word(key, clues & TEMPLATES ? name.own_name_with_templates : clues & OWN_NAME ? name.own_name : 0);
	key = hash_word(key, clues & SCOPE ? name.scope : 0);
	key = hash_word(key, clues & CALLER ? digest_of(side, caller).whole : 0);
	return hash_word(key, clues & LINE ? symbol->line : 0);
}

static void list_function(struct idmap *names, struct side *full, const struct symbol *symbol, name_id caller)
{
	for (size_t i = 0; symbol->function && symbol->file && i < LENGTH(clue_sets); i++) {
		uint64_t key = key_of(full, symbol, caller, clue_sets[i]);
		name_id listed = idmap_get(names, key);

		if (listed == 0)
			idmap_put(names, key, symbol->function);
		else if (listed != AMBIGUOUS &&
		         digest_of(full, listed).whole != digest_of(full, symbol->function).whole)
			idmap_put(names, key, AMBIGUOUS);
	}
}

/* Whether each scope of the short name is one of the full name's, in the same order. */
static bool scopes_fit(const char *short_name, const char *full_name)
{
	AUTO_FREE char *brief = function_name_reduce(short_name, 0), *reduced = function_name_reduce(full_name, 0);
	const char *rest = reduced, *own_name = function_name_last_part(brief);

	for (const char *scope = brief, *end; rest && (end = strstr(scope, "::")) && end < own_name;) {
		size_t length = end + strlen("::") - scope;

		while (rest && strncmp(rest, scope, length) != 0)
			rest = (rest = strstr(rest, "::")) ? rest + strlen("::") : NULL;
		rest = rest ? rest + length : NULL;
		scope += length;
	}
	return rest;
}

static void complete(const struct idmap *names, const struct catalog *full, struct side *side, struct symbol *symbol,
                     name_id caller)
{
	struct digest name = digest_of(side, symbol->function);

	for (size_t i = 0; symbol->function && !name.has_parameters && i < LENGTH(clue_sets); i++) {
		if (!(clue_sets[i] & OWN_NAME) != !name.own_name)
			continue;

		name_id found = idmap_get(names, key_of(side, symbol, caller, clue_sets[i]));

		if (found != 0 && found != AMBIGUOUS &&
		    scopes_fit(catalog_text(side->catalog, symbol->function), catalog_text(full, found))) {
			symbol->function = names_intern(&side->catalog->names, catalog_text(full, found));
			return;
		}
	}
}

/* The function that a frame's symbol is inlined into, or 0. */
static name_id caller_of(const struct catalog *catalog, const struct frame *frame, size_t symbol)
{
	return symbol + 1 < frame->symbol_count ? catalog->symbols.items[frame->first_symbol + symbol + 1].function : 0;
}

void short_names_complete(struct profile *one, struct profile *other)
{
	if (one->from_heaptrack == other->from_heaptrack)
		return;

	struct side full = { .catalog = one->from_heaptrack ? &other->catalog : &one->catalog };
	struct side side = { .catalog = one->from_heaptrack ? &one->catalog : &other->catalog };
	AUTO_IDMAP names = { 0 };

	vec_for(frame, &full.catalog->frames)
		for (size_t i = 0; i < frame->symbol_count; i++)
			list_function(&names, &full, &full.catalog->symbols.items[frame->first_symbol + i],
			              caller_of(full.catalog, frame, i));
	/* From the outside in, so that a caller has its full name first. */
	vec_for(frame, &side.catalog->frames)
		for (size_t i = frame->symbol_count; i-- > 0;)
			complete(&names, full.catalog, &side, &side.catalog->symbols.items[frame->first_symbol + i],
			         caller_of(side.catalog, frame, i));
	vec_free(&full.digests);
	vec_free(&side.digests);
}
