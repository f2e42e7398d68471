// The C functions that Go calls. face.Host documents each function.
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#pragma GCC visibility push(hidden)
int gompi_call_back(uintptr_t function, int64_t a, int64_t b, int64_t c, int64_t d, int64_t e, int64_t f);
uintptr_t gompi_allocate(size_t size, size_t alignment);
void gompi_free(uintptr_t memory);
void gompi_flush_streams(void);
void gompi_flush_units(void);
uintptr_t gompi_thread(void);
void gompi_cache_comm(int64_t comm, int rank, int size);
void gompi_reduce(int64_t op, int64_t datatype, uintptr_t dst, uintptr_t a, uintptr_t b, size_t bytes);
void gompi_convert_long_double(uintptr_t value, bool to_quad);
void gompi_call_handler(uintptr_t function, int64_t object, int code);
void gompi_release_closure(uintptr_t function);
void gompi_cache_world_phase(bool finalized);
void gompi_pin_thread(bool pinned);
#pragma GCC visibility pop

// The sizes of the predefined scalars, from MPI_DATATYPE_NULL on, and 0 for other handles.
extern uint8_t gompi_scalar_sizes[256];

// gompi_await_call returns the result in this thread's call slot to the program, and itself returns
// once the slot holds the next call. See enter.c.
void gompi_await_call(void);

// This has the layout of face.CallSlot.
struct gompi_call_slot {
    int function, result;
    uintptr_t arguments;
};
struct gompi_call_slot *gompi_call_slot(void);
