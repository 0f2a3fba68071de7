/* Writes JSON to a stream, minding commas, indentation and escapes. The caller checks the stream at the end. */
#pragma once
#include <stdio.h>

#include "common/protocol/base.h"

/* struct json json = { .out = stdout }; */
struct json {
	FILE *out;
	bool compact; /* no spaces or line breaks at all */
	bool needs_comma;
	unsigned depth, line_depth;
};

/* `key` is NULL at the top and inside an array. */
void json_begin_object(struct json *json, const char *key);
void json_begin_line(struct json *json, const char *key); /* an object that stays on one line */
void json_end_object(struct json *json);
void json_begin_array(struct json *json, const char *key);
void json_end_array(struct json *json);

void json_string(struct json *json, const char *key, const char *text); /* NULL gives null */
void json_int(struct json *json, const char *key, int64_t value);
void json_uint(struct json *json, const char *key, uint64_t value);
void json_bool(struct json *json, const char *key, bool value);
void json_null(struct json *json, const char *key);

/* With up to three decimals, whatever the locale. What is not finite gives null. */
void json_number(struct json *json, const char *key, double value);
