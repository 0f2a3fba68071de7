#include "recorder/sandbox_notes.h"

#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>

#define LIST_OF_CALLS "guarantees.md in xtrack's documentation lists all that it needs"

enum call_mark { REFUSED, RUNNING, RUNNING_BRIEFLY };

struct call_names {
	char text[512];
};

static bool is_marked(const struct call_marks *marks, uint32_t number, enum call_mark mark)
{
	bool may_wait = number == SYS_futex || number == SYS_recvmsg || number == SYS_connect;

	if (mark == REFUSED)
		return marks->refused[number] != 0;
	return marks->running[number] != 0 && !(mark == RUNNING_BRIEFLY && may_wait);
}

static struct call_names names_of(const struct call_marks *marks, enum call_mark mark)
{
	struct call_names names = { "" };

	for (const struct shim_call *call = shim_calls; call->name; call++) {
		size_t length = strlen(names.text);

		if (call->number != call[1].number && is_marked(marks, call->number, mark))
			snprintf(names.text + length, sizeof(names.text) - length, "%s%s", length ? ", " : "",
			         call->name);
	}
	return names;
}

static void explain_sigsys(const struct process_stream *stream, const char *command)
{
	/* A process takes its first ring as soon as it has joined. */
	const struct call_marks *marks =
		stream->rings.count > 0 ? &stream->header->calls : &stream->recording->control->calls;
	struct call_names running = names_of(marks, RUNNING_BRIEFLY);

	if (!running.text[0] && stream->rings.count == 0)
		running = names_of(&stream->header->calls, RUNNING);
	if (!running.text[0])
		running = names_of(marks, RUNNING);
	if (running.text[0])
		recording_note(stream->recording, NOTE_INCOMPLETE,
		               "%.200s was killed by SIGSYS while xtrack's library was calling %s, which its seccomp "
		               "filter probably forbids. Allow that call; " LIST_OF_CALLS ".",
		               command, running.text);
	else
		recording_note(stream->recording, NOTE_WARNING,
		               "%.200s was killed by SIGSYS, but not in a system call of xtrack's library.", command);
}

void sandbox_notes_for_process(const struct process_stream *stream, int signal)
{
	struct recording *recording = stream->recording;
	const struct process_header *header = stream->header;
	char command[256];

	if (stream->corruption)
		return;
	snprintf(command, sizeof(command), "%s",
	         catalog_text(&recording->catalog, recording->catalog.processes.items[stream->process].command));
	command[strcspn(command, " ")] = '\0';

	struct call_names refused = names_of(&header->calls, REFUSED);
	bool has_cut_stacks = header->cut_stacks != 0, has_lost_events = header->lost_events != 0;

	if (signal == SIGSYS)
		explain_sigsys(stream, command);
	if (header->lacked_counter != 0)
		recording_note(
			recording, NOTE_INCOMPLETE,
			"%.200s turned off the CPU's time stamp counter, as strict seccomp mode does. Without it the "
			"events of several threads cannot be ordered, so they are lost.",
			command);
	if (has_cut_stacks)
		recording_note(
			recording, NOTE_INCOMPLETE,
			"Some stacks of %.200s lack their callers: its seccomp filter refuses futex, with which xtrack "
			"checks a coroutine's or signal handler's stack before reading it. Allow that call.",
			command);
	if (refused.text[0] && has_lost_events)
		recording_note(
			recording, NOTE_INCOMPLETE,
			"Events of %.200s are lost: its seccomp filter refused %s to xtrack's library. Allow those "
			"calls; " LIST_OF_CALLS ".",
			command, refused.text);
	else if (refused.text[0] && !has_cut_stacks)
		recording_note(
			recording, NOTE_INFO,
			"A seccomp filter in %.200s refused %s to xtrack's library. That process lost no events.",
			command, refused.text);
}

void sandbox_notes_for_children(struct recording *recording, bool all_have_ended)
{
	const struct shared_control *control = recording->control;
	struct call_names refused = names_of(&control->calls, REFUSED);

	if (refused.text[0] && (control->has_filtered_child != 0 || control->failed_joins > 0))
		recording_note(recording, NOTE_INCOMPLETE,
		               "At least one child was not traced: it inherits a seccomp filter that forbids %s. Allow "
		               "those calls; " LIST_OF_CALLS ".",
		               refused.text);
	/* Only its first call counts: in later ones it waits, and was more likely killed by something else. */
	if (control->calls.running[SYS_socket] != 0 && all_have_ended)
		recording_note(recording, NOTE_WARNING,
		               "A child was not traced: it died while xtrack's library was calling socket, which its "
		               "seccomp filter probably forbids. Allow that call; " LIST_OF_CALLS ".");
}
