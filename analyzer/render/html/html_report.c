#include "analyzer/render/html/html_report.h"

#include "analyzer/render/html/page_data.h"

/* With the scripts and the style sheet, the file stays under 5 MB. */
enum { MAX_DATA_BYTES = 4500000, MAX_HALVINGS = 12 };

enum { MIN_SECTION_ROWS = 20 };

/* The assembler reads the files, from the top of the source tree. analyzer/html.mk rebuilds this when they change. */
#define FILE_BYTES(name) ".incbin \"analyzer/render/html/page/" name "\"\n"
#define EMBED(symbol, files)                                                                                           \
	__asm__(".pushsection .rodata\n" #symbol ":\n" files ".byte 0\n.popsection");                                  \
	extern const char symbol[] __attribute__((visibility("hidden")))

EMBED(html_page_head, FILE_BYTES("head.html"));
EMBED(html_page_style, FILE_BYTES("style.css"));
/* clang-format off */
EMBED(html_page_script,
      FILE_BYTES("data.js")
      FILE_BYTES("format.js")
      FILE_BYTES("dom.js")
      FILE_BYTES("costs.js")
      FILE_BYTES("document.js")
      FILE_BYTES("summary.js")
      FILE_BYTES("chart.js")
      FILE_BYTES("flame_tree.js")
      FILE_BYTES("flame.js")
      FILE_BYTES("sites.js")
      FILE_BYTES("main.js"));
/* clang-format on */

static void write_data(const struct document *document, const struct call_graph *graph, unsigned halvings, FILE *out)
{
	struct page_data page = {
		.json = { .out = out, .compact = true },
		.report = graph->report,
		.document = document,
		.graph = graph,
		.halvings = halvings,
	};

	json_begin_object(&page.json, NULL);
	page_write_summary(&page);
	page_write_sections(&page);
	page_write_timeline(&page);
	page_write_flames(&page);
	page_write_sites(&page);
	page_write_texts(&page);
	json_end_object(&page.json);
	page_data_destroy(&page);
}

/* Returns NULL if they are too large, or if there is no memory for them. The caller frees the text. */
static char *data_if_it_fits(const struct document *document, const struct call_graph *graph, unsigned halvings)
{
	char *json = NULL;
	size_t size = 0;
	FILE *stream = open_memstream(&json, &size);

	if (!stream)
		return NULL;
	write_data(document, graph, halvings, stream);

	bool written = !ferror(stream);

	if (fclose(stream) == 0 && written && size <= MAX_DATA_BYTES)
		return json;
	free(json);
	return NULL;
}

/* How much room the names take is not known beforehand, so the limits are halved until the data fit. */
static void write_fitted_data(const struct document *document, FILE *out)
{
	struct call_graph graph;
	char *json = NULL;

	call_graph_build(&graph, document->report);
	for (unsigned halvings = 0; !json && halvings < MAX_HALVINGS; halvings++)
		json = data_if_it_fits(document, &graph, halvings);
	if (json)
		fputs(json, out);
	else
		write_data(document, &graph, MAX_HALVINGS, out);
	free(json);
	call_graph_destroy(&graph);
}

void html_report_write(const struct report *report, const struct section_options *options, FILE *out)
{
	struct section_options all = *options;
	struct document document;

	show_all_sections(&all);
	all.sites_only = true;
	all.is_brief = all.summary_only = false;
	all.site_limit = MAX(all.site_limit, (size_t)MIN_SECTION_ROWS);
	document_build(&document, report, &all);
	fprintf(out, "%s<style>\n%s</style>\n<body>\n", html_page_head, html_page_style);
	fputs("<script id=\"data\" type=\"application/json\">", out);
	write_fitted_data(&document, out);
	fprintf(out, "</script>\n<script>\n\"use strict\";\n%s</script>\n</body>\n</html>\n", html_page_script);
	document_destroy(&document);
}
