/* Keeps a list in Boehm's collector, and drops far more. */
#include <gc.h>
#include <stdio.h>

#define CALLED __attribute__((noinline))

struct node {
	struct node *next;
	char bytes[992];
};

static struct node *volatile kept;
static void *volatile sink;
static int events;

static void count_event(GC_EventType event)
{
	events += event == GC_EVENT_END;
}

CALLED static void keep(void)
{
	struct node *node = GC_MALLOC(sizeof(*node));

	node->next = kept;
	kept = node;
}

CALLED static void drop(int turn)
{
	sink = GC_MALLOC_ATOMIC(100 + turn % 5000);
}

int main(void)
{
	GC_INIT();
	for (int turn = 0; turn < 100000; turn++) {
		if (turn == 500)
			GC_set_on_collection_event(count_event);
		if (turn % 100 == 0)
			keep();
		drop(turn);
	}
	GC_gcollect();
	puts(events > 0 ? "called back" : "not called back");
	return 0;
}
