/* Sets up a shim that the recorder has mapped, and installs the patches. A preloaded one needs none of this. */
#pragma once
#include "common/protocol/attach_arguments.h"
#include "common/protocol/attach_setup.h"
#include "preload/shim.h"

#ifdef XTRACK_ATTACHED
extern HIDDEN struct attach_setup attach_setup;

/* Comes before any call to libc. */
void installation_bind_imports(void);

/*
 * Claims the process and patches its code, unless that is done. Returns ATTACH_RUNNING if the attach may go on.
 * If another shim came first, the arguments are changed so that this one is unmapped.
 */
enum attach_state installation_complete(struct attach_arguments *arguments);

/* Tells the recorder which memory is the shim's, and which calls are missed. */
void installation_describe(struct caller caller);

/* Steps of installation_complete(), each in the file of its name. */
void libc_replacements_prepare(void);
void unwind_tables_prepare(void);
#else
#define installation_bind_imports() ((void)0)
#define installation_complete(arguments) ATTACH_RUNNING
#define installation_describe(caller) ((void)0)
#endif
