// Generalized requests.
#include "translate.h"

struct generalized {
    void *query, *free, *cancel, *state;
    bool is_fortran; // the functions take everything by address, and store their error code
};

// The request that this thread started last.
static __thread struct generalized *latest;

static int query_request(void *state, MPI_Status *status) {
    struct generalized *g = state;
    struct status ours;
    struct mpich_status theirs = {0};
    int code = MPI_SUCCESS;
    memcpy(&ours, status, sizeof ours);
    store_status(&theirs, &ours);
    if (g->query && g->is_fortran)
        ((void (*)(void *, struct mpich_status *, int *))g->query)(g->state, &theirs, &code);
    else if (g->query)
        code = ((int (*)(void *, struct mpich_status *))g->query)(g->state, &theirs);
    ours = status_in(&theirs);
    ours.error = error_in(theirs.error);
    memcpy(status, &ours, sizeof ours);
    return error_in(code);
}

static int free_request(void *state) {
    struct generalized g = *(struct generalized *)state;
    int code = MPI_SUCCESS;
    free(state);
    if (g.free && g.is_fortran)
        ((void (*)(void *, int *))g.free)(g.state, &code);
    else if (g.free)
        code = ((int (*)(void *))g.free)(g.state);
    return error_in(code);
}

static int cancel_request(void *state, int complete) {
    struct generalized *g = state;
    int code = MPI_SUCCESS;
    if (g->cancel && g->is_fortran)
        ((void (*)(void *, int *, int *))g->cancel)(g->state, &complete, &code);
    else if (g->cancel)
        code = ((int (*)(void *, int))g->cancel)(g->state, complete);
    return error_in(code);
}

EXPORT(int, MPI_Grequest_start, void *query_fn, void *free_fn, void *cancel_fn, void *extra_state, int *request) {
    latest = allocate(1, sizeof *latest);
    *latest = (struct generalized){query_fn, free_fn, cancel_fn, extra_state};
    OUT(MPI_Request, Request, request);
    int code = CALL(Grequest_start, query_request, free_request, cancel_request, latest, request_);
    STORE(Request, request);
    if (code != MPI_SUCCESS) {
        free(latest);
        latest = NULL;
    }
    return finish(code);
}

// MPICH's Fortran bindings call this right after they have started the request.
VISIBLE void MPII_Grequest_set_lang_f77(int request) {
    if (latest)
        latest->is_fortran = true;
}
