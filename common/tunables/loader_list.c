#include "common/tunables/loader_list.h"

#include <string.h>

#include "common/tunables/loader.h"

/* "NAME: 0x4 (min: 0x1, max: 0x10)", or "NAME: TEXT" */
static void parse_line(struct loader_list *list, char *line)
{
	char *value = strchr(line, ':');

	if (!value)
		return;
	*value++ = '\0';

	struct listed_tunable tunable = { .name = line };
	const char *min = strstr(value, "(min:"), *max = strstr(value, "max:");

	if (min && max) {
		tunable.value = strtoull(value, NULL, 0);
		tunable.min = strtoull(min + strlen("(min:"), NULL, 0);
		tunable.max = strtoull(max + strlen("max:"), NULL, 0);
		if (tunable.min > tunable.max) /* a negative minimum, which no tunable has a use for */
			tunable.min = 0;
	} else {
		tunable.text = value + strspn(value, " ");
	}
	vec_push(&list->tunables, tunable);
}

static int compare_names(const void *left, const void *right)
{
	return strcmp(((const struct listed_tunable *)left)->name, ((const struct listed_tunable *)right)->name);
}

static void list_only_mallocs(struct loader_list *list)
{
	list->only_mallocs = true;
	for (enum malloc_tunable_id id = 0; id < MALLOC_TUNABLE_COUNT; id++) {
		struct malloc_tunable tunable = malloc_tunable(id, glibc_minor_version());

		if (tunable.max > 0)
			vec_push(&list->tunables, (struct listed_tunable){ .name = tunable.name });
	}
}

bool loader_list_load(struct loader_list *list, struct xt_error *err)
{
	if (list->tunables.count > 0)
		return true;
	list->output = loader_ask((char *[]){ NULL, "--list-tunables", NULL }, err);
	if (!list->output)
		return false;
	for (char *rest = list->output; rest;)
		parse_line(list, strsep(&rest, "\n"));
	if (list->tunables.count == 0)
		list_only_mallocs(list);
	vec_sort(&list->tunables, compare_names);
	return true;
}

const struct listed_tunable *loader_list_find(const struct loader_list *list, struct slice name)
{
	vec_for(tunable, &list->tunables)
		if (slice_is(name, tunable->name))
			return tunable;
	return NULL;
}

void loader_list_destroy(struct loader_list *list)
{
	vec_free(&list->tunables);
	free(list->output);
	*list = (struct loader_list){ 0 };
}
