#include "tools/tune/process_tree.h"

#include <errno.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/base/units.h"

/* Looking for new processes reads a file for each thread, so it gets only a small share of the time. */
enum { SEARCH_INTERVAL_NS = 5000000, SEARCH_TIME_SHARE = 30 };

bool process_tree_adopt_orphans(void)
{
	siginfo_t child;
	bool has_children = waitid(P_ALL, 0, &child, WEXITED | WNOHANG | WNOWAIT) == 0;

	return !has_children && prctl(PR_SET_CHILD_SUBREAPER, 1) == 0;
}

static int compare_pids(const void *left, const void *right)
{
	return COMPARE(*(const pid_t *)left, *(const pid_t *)right);
}

static void forget_members(struct process_tree *tree)
{
	vec_for(member, &tree->members)
		rss_reader_close(member);
	vec_free(&tree->members);
}

static void find_members(struct process_tree *tree)
{
	AUTO_FREE pid_list pids = { 0 };

	if (tree->adopts)
		procfs_list_children(getpid(), &pids);
	if (pids.count == 0)
		vec_push(&pids, tree->leader);
	for (size_t i = 0; i < pids.count; i++)
		procfs_list_children(pids.items[i], &pids);
	vec_sort(&pids, compare_pids);
	forget_members(tree);
	vec_for(pid, &pids)
		if (pid == pids.items || *pid != pid[-1])
			vec_push(&tree->members, (struct rss_reader){ .pid = *pid });
}

/* A program that waits for its own orphans to go must not find them lingering as our zombies. */
static void reap_orphans(const struct process_tree *tree)
{
	siginfo_t ended = { 0 };

	while (tree->adopts && waitid(P_ALL, 0, &ended, WEXITED | WNOHANG | WNOWAIT) == 0 && ended.si_pid != 0 &&
	       ended.si_pid != tree->leader)
		waitpid(ended.si_pid, NULL, 0);
}

uint64_t process_tree_rss_bytes(struct process_tree *tree)
{
	uint64_t now_ns = monotonic_ns(), sum = 0, bytes;

	if (now_ns >= tree->next_search_ns) {
		reap_orphans(tree);
		find_members(tree);
		tree->next_search_ns = now_ns + SEARCH_INTERVAL_NS + (monotonic_ns() - now_ns) * SEARCH_TIME_SHARE;
	}
	vec_for(member, &tree->members)
		if (rss_reader_read(member, &bytes))
			sum += bytes;
	return sum;
}

/* Signals only our own unreaped children, whose pids cannot have been reused. Returns whether there was one. */
static bool end_orphans(void)
{
	AUTO_FREE pid_list orphans = { 0 };
	bool ended_one = false;

	procfs_list_children(getpid(), &orphans);
	vec_for(orphan, &orphans)
		if (kill(*orphan, SIGKILL) == 0)
			ended_one |= waitpid(*orphan, NULL, 0) > 0;
	return ended_one;
}

void process_tree_end(struct process_tree *tree, int *status, struct rusage *usage)
{
	kill(-tree->leader, SIGKILL);
	TEMP_FAILURE_RETRY(wait4(tree->leader, status, 0, usage));
	while (tree->adopts && end_orphans())
		;
	forget_members(tree);
}
