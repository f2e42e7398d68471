// What the library offers to a layer: another of gompi's shared objects, which gives programs a different
// interface on top of the standard ABI. None of this is for programs, and it may change with any release.
#ifndef GOMPI_LAYER_H
#define GOMPI_LAYER_H

#include "stacks.h"

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>

// gompi_add_layer names the code of a layer, so that reports give the layer's caller and not the layer.
// That code must keep frame pointers, and stay loaded.
void gompi_add_layer(const void *start, const void *end);

// The processor mispredicts two returns for each function that is unfinished when the stacks are switched. That costs
// a layer more than all its own work. So one layer may ask to make the switch itself: its calls then return GOMPI_SWITCH
// in place of entering Go, if they would switch. The caller must pass every result straight to gompi_complete.
struct gompi_switching {
    const void *start, *end; // the layer's code; the library fills in the rest
    struct context *program, *library;
    // A call that has succeeded ends with *state = idle, unless it has set must_finish. Any other ends with finish.
    const int *result;
    int *state, idle;
    bool must_finish;
    int (*finish)(void);
};
enum { GOMPI_SWITCH = INT_MIN };

// gompi_let_layer_switch must come before the first call.
void gompi_let_layer_switch(struct gompi_switching *switching);

static inline __attribute__((always_inline)) int gompi_complete(const struct gompi_switching *switching, int code) {
    if (code != GOMPI_SWITCH)
        return code;
    switch_stack(switching->program, switching->library);
    if (__builtin_expect(*switching->result | switching->must_finish, 0))
        return switching->finish();
    *(volatile int *)switching->state = switching->idle;
    return 0;
}

// A closure can stand for any callback. Some of those have no argument for state, which a layer
// needs in order to find the program's function.
struct gompi_closure {
    // run gets the callback's arguments, each widened to 64 bits.
    int (*run)(struct gompi_closure *closure, const int64_t *arguments);
    // release is called, on one of the library's threads, for the closure of an operation or an error handler that is gone.
    void (*release)(struct gompi_closure *closure);
};

// No function's address has this bit.
#define CLOSURE_BIT ((uintptr_t)1 << 63)

static inline void *as_callback(struct gompi_closure *closure) { return (void *)((uintptr_t)closure | CLOSURE_BIT); }

// as_closure returns null for a function.
static inline struct gompi_closure *as_closure(uintptr_t callback) {
    return (struct gompi_closure *)(callback & CLOSURE_BIT ? callback & ~CLOSURE_BIT : 0);
}

#endif
