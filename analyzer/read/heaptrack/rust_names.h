/* heaptrack leaves Rust's names mangled, or half demangled by the rules for C++. */
#pragma once
#include "common/base/names.h"

/* The name as xtrack's recorder would give it, without escapes or hash. Any other name is returned as it is. */
name_id rust_name_tidied(struct names *names, name_id name);
