/* How a preloaded shim finds its recorder. */
#pragma once
#include "common/protocol/obstacle.h"

/* Joins the recording that the environment names, or starts a recorder if it asks for one. */
void startup_begin(void);

bool startup_join(const char *recorder);

/* Tells the recorder of a program that is about to run untraced. Safe after vfork. */
void startup_report_untraceable(const char *recorder, const char *program, enum obstacle obstacle,
                                bool replaces_sender);

/* handshake_connect(), also from another network namespace if this process or its parent has joined. */
int startup_connect(const char *recorder);
