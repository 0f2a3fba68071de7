/* In place of the parts of libc that are unsafe on a thread that was stopped anywhere. The shim alone sees these. */
#pragma once

void libc_replacements_prepare(void);
