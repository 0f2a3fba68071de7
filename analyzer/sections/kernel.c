/* The section on malloc's traffic with the kernel. */
#include "analyzer/model/kernel.h"

#include <math.h>

#include "analyzer/sections/sections.h"

static const struct {
	const char *key, *label;
} call_names[KERNEL_CALL_COUNT] = {
	{ "brk_grow", "brk growth" },
	{ "brk_shrink", "brk shrink" },
	{ "mmap", "mmap" },
	{ "munmap", "munmap" },
	{ "mremap", "mremap" },
	{ "arena_grow", "thread arena growth" },
	{ "arena_shrink", "thread arena shrink" },
};

/* As rows under `parent`, and as members of the object that is open. */
static void add_calls(struct section *section, struct table *table, struct row *parent,
                      const struct kernel_figures *figures)
{
	for (int call = 0; call < KERNEL_CALL_COUNT; call++) {
		int64_t calls = figures->calls[call];

		data_int(section, call_names[call].key, calls);
		if (calls != 0)
			add_row(table, parent, call,
			        TEXT_CELL(section_format(section, "%s%s, %s%s", call_names[call].label,
			                                 calls == 1 ? "" : "s", format_bytes(figures->bytes[call]).text,
			                                 calls == 1 ? "" : " in all")),
			        FIGURE_CELL(CELL_COUNT, calls));
	}
	data_int(section, "mapped_bytes", figures->bytes[KERNEL_MMAP]);
	data_begin(section, DATUM_LINE, "bytes");
	for (int call = 0; call < KERNEL_CALL_COUNT; call++)
		data_int(section, call_names[call].key, figures->bytes[call]);
	data_end(section);
}

static void add_sites(struct section *section, const struct kernel_summary *kernel)
{
	size_t shown = MIN(kernel->sites.count, section->options->site_limit);

	add_gap(section);

	struct table *table = add_list(section, LAYOUT_ENTRIES, "Site", "Calls");

	for (size_t i = 0; i < shown; i++) {
		const struct site *site = kernel->sites.items[i].site;

		data_begin(section, DATUM_OBJECT, NULL);
		add_calls(section, table, add_row(table, NULL, site_row_id(site), SITE_CELL(site)),
		          &kernel->sites.items[i].figures);
		add_datum(section, DATUM_SITE, .site = site, .value = METRIC_ALLOCATIONS);
		data_end(section);
	}
	if (shown < kernel->sites.count)
		table->footer = section_format(section, "and %zu more sites", kernel->sites.count - shown);
}

void build_kernel(struct section *section)
{
	struct kernel_summary kernel;

	kernel_summarise(&kernel, section->report);
	if (section->report->is_diff)
		section->heading = "KERNEL TRAFFIC (IN THE NEWER RUN)";
	if (kernel.unknown_because)
		add_prose(section, "Unknown: %s.", kernel.unknown_because);
	else if (kernel.partial_because)
		add_prose(section, "Note: %s.", kernel.partial_because);
	else if (!isnan(kernel.user_space_share))
		add_prose(section, "malloc served %.2f%% of the allocations in user space.",
		          floor(kernel.user_space_share * 10000) / 100);
	else
		add_prose(section, "There were no allocations.");

	data_begin(section, DATUM_OBJECT, "kernel");
	data_text(section, "unknown_because", kernel.unknown_because);
	data_text(section, "partial_because", kernel.partial_because);
	add_calls(section, add_list(section, LAYOUT_ENTRIES, "Kind", "Calls"), NULL, &kernel.totals);
	data_real(section, "user_space_percent", kernel.user_space_share * 100);
	data_begin(section, DATUM_ARRAY, "sites");
	if (kernel.sites.count > 0)
		add_sites(section, &kernel);
	data_end(section);
	data_end(section);
	vec_free(&kernel.sites);
}
