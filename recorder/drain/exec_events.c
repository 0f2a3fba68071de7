#include "recorder/drain/exec_events.h"

static void confirm(struct process_stream *stream, struct ring_state *ring)
{
	if (ring->started_program)
		recording_note(
			stream->recording, NOTE_WARNING,
			"%.400s was not traced: xtrack could not follow this exec after an attach. Start the program "
			"under xtrack, or attach to the new one.",
			*ring->started_program ? ring->started_program : "A program");
	exec_events_cancel(ring);
}

void exec_events_begin(struct process_stream *stream, struct ring_state *ring, const char *program,
                       bool replaces_process)
{
	confirm(stream, ring);
	ring->started_program = xstrdup(program);
	ring->is_replacing_process = replaces_process;
}

void exec_events_cancel(struct ring_state *ring)
{
	free(ring->started_program);
	ring->started_program = NULL;
	ring->is_replacing_process = false;
}

bool exec_events_replace_process(const struct process_stream *stream)
{
	vec_for(ring, &stream->rings)
		if ((*ring)->is_replacing_process)
			return true;
	return false;
}

void exec_events_finish(struct process_stream *stream)
{
	vec_for(ring, &stream->rings)
		confirm(stream, *ring);
}
