//go:build cgo && linux

#include "layer.h"
#include "enter.h"
#include "host.h"

// A signal handler may read these at any time, so an entry's end is stored last, and never changes.
enum { MOST_LAYERS = 4 };
static struct { uintptr_t start, end; } layers[MOST_LAYERS];
static unsigned added;

void gompi_add_layer(const void *start, const void *end) {
    unsigned i = __atomic_fetch_add(&added, 1, __ATOMIC_RELAXED);
    if (i >= MOST_LAYERS)
        return;
    layers[i].start = (uintptr_t)start;
    __atomic_store_n(&layers[i].end, (uintptr_t)end, __ATOMIC_RELEASE);
}

bool gompi_is_in_layer(uintptr_t pc) {
    for (int i = 0; i < MOST_LAYERS; i++) {
        if (pc < __atomic_load_n(&layers[i].end, __ATOMIC_ACQUIRE) && pc >= layers[i].start)
            return true;
    }
    return false;
}

void gompi_release_closure(uintptr_t function) { as_closure(function)->release(as_closure(function)); }
