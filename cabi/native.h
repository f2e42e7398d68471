// What the generated shim needs, and the calls that C answers without entering Go. The
// generator makes PMPI_X try try_X first, where this file defines one.
#include "devices.h"
#include "direct.h"
#include "enter.h"
#include "host.h"

#include <mpi.h>
#include <string.h>

// A shim function leaves its arguments here and not in its own frame, so that gompi_enter is a tail
// call. That saves a return, and after a switch of stacks the processor mispredicts every return.
enum { MAX_ARGUMENTS = 13 };
extern __thread volatile int64_t gompi_arguments[MAX_ARGUMENTS] __attribute__((tls_model("initial-exec"), visibility("hidden")));
#define PUT(i, argument) gompi_arguments[i] = (intptr_t)argument

int gompi_enter(int function) __attribute__((visibility("hidden")));

// The MPI_ name is a weak alias of the PMPI_ name, so that a profiler can replace it.
#define ALIAS(name) extern __typeof__(P##name) name __attribute__((weak, alias("P" #name)))

// A signal handler may make these two calls. So they leave gompi_arguments alone, which the interrupted call may be filling.

static inline int try_Initialized(int *flag) { return flag && (*flag = __atomic_load_n(&gompi_initialized, __ATOMIC_ACQUIRE), 1); }
static inline int try_Finalized(int *flag) { return flag && (*flag = __atomic_load_n(&gompi_finalized, __ATOMIC_ACQUIRE), 1); }

// A cache of ranks and sizes. A communicator whose entry is taken is not cached.
enum { COMM_CACHE_SIZE = 1024 };
struct cached_comm {
    MPI_Comm comm;
    int rank, size;
};
extern struct cached_comm gompi_comm_cache[COMM_CACHE_SIZE] __attribute__((visibility("hidden")));

static inline struct cached_comm *cache_entry(MPI_Comm comm) { return &gompi_comm_cache[(uintptr_t)comm % COMM_CACHE_SIZE]; }

static inline int is_cached(MPI_Comm comm) {
    return comm && __atomic_load_n(&cache_entry(comm)->comm, __ATOMIC_ACQUIRE) == comm;
}

static inline int try_Comm_rank(MPI_Comm comm, int *rank) {
    if (!rank || !is_cached(comm))
        return 0;
    *rank = cache_entry(comm)->rank;
    return 1;
}

static inline int try_Comm_size(MPI_Comm comm, int *size) {
    if (!size || !is_cached(comm))
        return 0;
    *size = cache_entry(comm)->size;
    return 1;
}

static inline int try_Type_size(MPI_Datatype datatype, int *size) {
    uintptr_t i = (uintptr_t)datatype - (uintptr_t)MPI_DATATYPE_NULL;
    if (!size || i >= sizeof gompi_scalar_sizes || !gompi_scalar_sizes[i])
        return 0;
    *size = gompi_scalar_sizes[i];
    return 1;
}

// host_bytes returns the size of an array of a predefined scalar in host memory, or else 0.
static inline size_t host_bytes(const void *buffer, int count, MPI_Datatype datatype) {
    int size;
    return count > 0 && (uintptr_t)buffer >= 4096 && try_Type_size(datatype, &size) && surely_no_cuda() ? (size_t)count * size : 0;
}

// Any call posts the queued receives. This has a frame of its own, so that MPI_Irecv still ends in a tail call.
static __attribute__((noinline, unused)) void post_receives(void) { PMPI_Query_thread(&(int){0}); }

static inline int try_Irecv(void *buf, int count, MPI_Datatype datatype, int source, int tag, MPI_Comm comm, MPI_Request *request) {
    struct receive_queue *q = &gompi_direct.receives;
    size_t bytes = host_bytes(buf, count, datatype);
    if (!comm || __atomic_load_n(&q->comm, __ATOMIC_RELAXED) != comm || q->tail == q->supplied || !request || bytes - 1 >= q->max_bytes ||
        ((unsigned)source >= q->peers && source != MPI_ANY_SOURCE) || ((unsigned)tag > q->max_tag && tag != MPI_ANY_TAG))
        return 0;
    struct queued_receive *entry = &q->entries[q->tail % QUEUED_RECEIVES];
    *request = entry->request;
    entry->buffer = buf, entry->bytes = bytes, entry->source = source, entry->tag = tag, entry->count = count;
    __atomic_store_n(&q->tail, q->tail + 1, __ATOMIC_SEQ_CST);
    if (!__atomic_load_n(&q->comm, __ATOMIC_SEQ_CST)) // Go has closed the queue meanwhile.
        post_receives();
    return 1;
}

static inline int try_Wait(MPI_Request *request, MPI_Status *status) {
    if (!request || !*request || *request != gompi_direct.finished)
        return 0;
    if (status != MPI_STATUS_IGNORE)
        *status = (MPI_Status){.MPI_SOURCE = MPI_ANY_SOURCE, .MPI_TAG = MPI_ANY_TAG, .MPI_ERROR = status->MPI_ERROR};
    *request = MPI_REQUEST_NULL;
    return 1;
}

static inline int try_Test(MPI_Request *request, int *flag, MPI_Status *status) { return flag && try_Wait(request, status) && (*flag = 1); }

// mapped_window returns a window in which the rank's memory is mapped, or null.
static inline const struct direct_window *mapped_window(MPI_Win win, int rank) {
    const struct direct_window *w = &gompi_direct.windows[(uintptr_t)win % DIRECT_WINDOWS];
    return __atomic_load_n(&w->win, __ATOMIC_ACQUIRE) == win && win && (unsigned)rank < w->ranks && w->targets[rank].size ? w : NULL;
}

// mapped_range returns a target's bytes if they are mapped, in range and in an open epoch.
static inline char *mapped_range(MPI_Win win, int rank, MPI_Aint disp, size_t bytes) {
    const struct direct_window *w = mapped_window(win, rank);
    if (!w || !bytes)
        return NULL;
    const struct direct_target *t = &w->targets[rank];
    size_t offset;
    if (__builtin_mul_overflow(disp, t->unit, &offset) || offset > t->size || bytes > t->size - offset)
        return NULL;
    uint32_t fence = w->fence_open;
    if (__atomic_load_n(t->access, __ATOMIC_ACQUIRE) < w->open && __atomic_load_n(w->fence, __ATOMIC_ACQUIRE) != w->fence_used &&
        !__atomic_compare_exchange_n(w->fence, &fence, w->fence_used, 0, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST))
        return NULL;
    return t->memory + offset;
}

static inline int try_Put(const void *origin, int count, MPI_Datatype datatype, int rank, MPI_Aint disp, int target_count,
                          MPI_Datatype target_datatype, MPI_Win win) {
    size_t bytes = count == target_count && datatype == target_datatype ? host_bytes(origin, count, datatype) : 0;
    char *target = mapped_range(win, rank, disp, bytes);
    if (!target)
        return 0;
    __atomic_thread_fence(__ATOMIC_RELEASE); // for a target that polls a flag, as in rma's store
    memmove(target, origin, bytes);
    return 1;
}

static inline int try_Get(void *origin, int count, MPI_Datatype datatype, int rank, MPI_Aint disp, int target_count,
                          MPI_Datatype target_datatype, MPI_Win win) {
    size_t bytes = count == target_count && datatype == target_datatype ? host_bytes(origin, count, datatype) : 0;
    const char *target = mapped_range(win, rank, disp, bytes);
    return target && memmove(origin, target, bytes);
}

static inline int try_Rput(const void *origin, int count, MPI_Datatype datatype, int rank, MPI_Aint disp, int target_count,
                           MPI_Datatype target_datatype, MPI_Win win, MPI_Request *request) {
    return request && try_Put(origin, count, datatype, rank, disp, target_count, target_datatype, win) && (*request = gompi_direct.finished);
}

static inline int try_Rget(void *origin, int count, MPI_Datatype datatype, int rank, MPI_Aint disp, int target_count,
                           MPI_Datatype target_datatype, MPI_Win win, MPI_Request *request) {
    return request && try_Get(origin, count, datatype, rank, disp, target_count, target_datatype, win) && (*request = gompi_direct.finished);
}

// atomic_word returns a target's integer of 4 or 8 bytes if atomic instructions may update it, and sets *size.
static inline void *atomic_word(MPI_Win win, int rank, MPI_Aint disp, MPI_Datatype datatype, const void *origin, void *result, size_t *size) {
    if (datatype != MPI_INT && datatype != MPI_UNSIGNED && datatype != MPI_LONG && datatype != MPI_UNSIGNED_LONG && datatype != MPI_LONG_LONG &&
        datatype != MPI_UNSIGNED_LONG_LONG && datatype != MPI_INT32_T && datatype != MPI_UINT32_T && datatype != MPI_INT64_T && datatype != MPI_UINT64_T)
        return NULL;
    *size = host_bytes(origin, 1, datatype) & host_bytes(result, 1, datatype);
    char *word = mapped_range(win, rank, disp, *size);
    if (!word || ((uintptr_t)word & (*size - 1)))
        return NULL;
    const struct direct_target *t = &mapped_window(win, rank)->targets[rank];
    int64_t offset = word - t->memory;
    return offset + (int64_t)*size <= __atomic_load_n(t->words_hi, __ATOMIC_ACQUIRE) && offset >= __atomic_load_n(t->words_lo, __ATOMIC_ACQUIRE) ? word : NULL;
}

static inline int try_Fetch_and_op(const void *origin, void *result, MPI_Datatype datatype, int rank, MPI_Aint disp, MPI_Op op, MPI_Win win) {
    size_t size;
    void *word = op == MPI_SUM || op == MPI_REPLACE ? atomic_word(win, rank, disp, datatype, origin, result, &size)
                 : op == MPI_NO_OP                  ? atomic_word(win, rank, disp, datatype, result, result, &size)
                                                    : NULL;
#define FETCH_AND_OP(type)                                                                                                                      \
    {                                                                                                                                           \
        type value = 0;                                                                                                                         \
        if (op != MPI_NO_OP)                                                                                                                    \
            memcpy(&value, origin, sizeof value);                                                                                               \
        value = op == MPI_SUM       ? __atomic_fetch_add((type *)word, value, __ATOMIC_SEQ_CST)                                                 \
                : op == MPI_REPLACE ? __atomic_exchange_n((type *)word, value, __ATOMIC_SEQ_CST)                                                \
                                    : __atomic_load_n((type *)word, __ATOMIC_SEQ_CST);                                                          \
        memcpy(result, &value, sizeof value);                                                                                                   \
    }
    if (word && size == 8)
        FETCH_AND_OP(uint64_t)
    else if (word)
        FETCH_AND_OP(uint32_t)
    return word != NULL;
}

static inline int try_Compare_and_swap(const void *origin, const void *compare, void *result, MPI_Datatype datatype, int rank, MPI_Aint disp,
                                       MPI_Win win) {
    size_t size;
    void *word = host_bytes(compare, 1, datatype) ? atomic_word(win, rank, disp, datatype, origin, result, &size) : NULL;
#define COMPARE_AND_SWAP(type)                                                                                                                  \
    {                                                                                                                                           \
        type old, value;                                                                                                                        \
        memcpy(&old, compare, sizeof old);                                                                                                      \
        memcpy(&value, origin, sizeof value);                                                                                                   \
        __atomic_compare_exchange_n((type *)word, &old, value, 0, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST);                                          \
        memcpy(result, &old, sizeof old);                                                                                                       \
    }
    if (word && size == 8)
        COMPARE_AND_SWAP(uint64_t)
    else if (word)
        COMPARE_AND_SWAP(uint32_t)
    return word != NULL;
}

static inline int try_Win_flush(int rank, MPI_Win win) {
    const struct direct_window *w = mapped_window(win, rank);
    return w && __atomic_load_n(w->targets[rank].access, __ATOMIC_ACQUIRE) >= w->passive &&
           ((__atomic_add_fetch(w->flushes, 1, __ATOMIC_SEQ_CST) + 1) & (w->flush_period - 1)) != 0;
}

static inline int try_Win_flush_local(int rank, MPI_Win win) { return try_Win_flush(rank, win); }
