/*
 * A server whose memory creeps up. The dictionary is larger, and is never freed either, but it is not the fault.
 * Find it under "lost": cc -O1 -g -o session_leak session_leak.c && xtrack ./session_leak
 */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { WORDS = 20000, REQUESTS = 40000, REQUESTS_PER_MS = 40, TOKEN_BYTES = 256 };

struct session {
	int user;
	char *token;
};

static char *dictionary[WORDS];

static void load_dictionary(void)
{
	for (int word = 0; word < WORDS; word++)
		if (asprintf(&dictionary[word], "%0400d", word) < 0)
			abort();
}

static struct session *open_session(int user)
{
	struct session *session = malloc(sizeof(*session));

	session->user = user;
	session->token = calloc(1, TOKEN_BYTES);
	return session;
}

static void close_session(struct session *session, int failed)
{
	if (!failed)
		free(session->token);
	free(session);
}

static size_t handle_request(int number)
{
	struct session *session = open_session(number);
	char *reply = strdup(dictionary[number % WORDS]);
	size_t length = strlen(reply) + strlen(session->token);

	free(reply);
	close_session(session, number % 4 == 0);
	return length;
}

int main(void)
{
	size_t sent = 0;

	load_dictionary();
	for (int number = 0; number < REQUESTS; number++) {
		sent += handle_request(number);
		if (number % REQUESTS_PER_MS == 0)
			usleep(1000);
	}
	printf("sent %zu bytes\n", sent);
	return 0;
}
