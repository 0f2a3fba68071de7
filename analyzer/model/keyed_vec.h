/* Groups things by a key: a VEC of the groups, in the order in which they first came, beside an idmap. */
#pragma once
#include "common/base/idmap.h"
#include "common/base/memory.h"

/* The address of the key's item. A new key's item is appended, with the last argument as its value. */
#define vec_item_for(vec, map, key, ...)                                                                               \
	({                                                                                                             \
		uint32_t number_ = idmap_get(map, key);                                                                \
                                                                                                                       \
		if (number_ == 0 || !(vec)->items) {                                                                   \
			vec_push(vec, __VA_ARGS__);                                                                    \
			idmap_put(map, key, number_ = (vec)->count);                                                   \
		}                                                                                                      \
		&(vec)->items[number_ - 1];                                                                            \
	})
