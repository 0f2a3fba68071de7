#include "tools/tune/family.h"

#include <errno.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/base/units.h"

/* Looking for new processes reads a file for each thread, so it gets only a small share of the time. */
enum { SEARCH_INTERVAL_NS = 5000000, SEARCH_TIME_SHARE = 30 };

bool family_adopt_orphans(void)
{
	siginfo_t child;
	bool has_children = waitid(P_ALL, 0, &child, WEXITED | WNOHANG | WNOWAIT) == 0;

	return !has_children && prctl(PR_SET_CHILD_SUBREAPER, 1) == 0;
}

static int compare_pids(const void *left, const void *right)
{
	return COMPARE(*(const pid_t *)left, *(const pid_t *)right);
}

static void forget_members(struct family *family)
{
	vec_for(member, &family->members)
		rss_reader_close(member);
	vec_free(&family->members);
}

static void find_members(struct family *family)
{
	pid_list pids = { 0 };

	if (family->adopts)
		procfs_list_children(getpid(), &pids);
	if (pids.count == 0)
		vec_push(&pids, family->leader);
	for (size_t i = 0; i < pids.count; i++)
		procfs_list_children(pids.items[i], &pids);
	vec_sort(&pids, compare_pids);
	forget_members(family);
	vec_for(pid, &pids)
		if (pid == pids.items || *pid != pid[-1])
			vec_push(&family->members, (struct rss_reader){ .pid = *pid });
	vec_free(&pids);
}

/* A program that waits for its own orphans to go must not find them lingering as our zombies. */
static void reap_orphans(const struct family *family)
{
	siginfo_t ended = { 0 };

	while (family->adopts && waitid(P_ALL, 0, &ended, WEXITED | WNOHANG | WNOWAIT) == 0 && ended.si_pid != 0 &&
	       ended.si_pid != family->leader)
		waitpid(ended.si_pid, NULL, 0);
}

uint64_t family_rss_bytes(struct family *family)
{
	uint64_t now_ns = monotonic_ns(), sum = 0, bytes;

	if (now_ns >= family->next_search_ns) {
		reap_orphans(family);
		find_members(family);
		family->next_search_ns = now_ns + SEARCH_INTERVAL_NS + (monotonic_ns() - now_ns) * SEARCH_TIME_SHARE;
	}
	vec_for(member, &family->members)
		if (rss_reader_read(member, &bytes))
			sum += bytes;
	return sum;
}

/* Signals only our own unreaped children, whose pids cannot have been reused. Returns whether there was one. */
static bool end_orphans(void)
{
	pid_list orphans = { 0 };
	bool ended_one = false;

	procfs_list_children(getpid(), &orphans);
	vec_for(orphan, &orphans)
		if (kill(*orphan, SIGKILL) == 0)
			ended_one |= waitpid(*orphan, NULL, 0) > 0;
	vec_free(&orphans);
	return ended_one;
}

void family_end(struct family *family, int *status, struct rusage *usage)
{
	kill(-family->leader, SIGKILL);
	TEMP_FAILURE_RETRY(wait4(family->leader, status, 0, usage));
	while (family->adopts && end_orphans())
		;
	forget_members(family);
}
