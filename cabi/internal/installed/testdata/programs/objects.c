// Attributes, names, info, error handlers and error codes.
#include "check.h"

#include <setjmp.h>

static int deleted[8], deletions, refuse;

static int add_one(MPI_Comm comm, int key, void *state, void *in, void *out, int *keep) {
    *(void **)out = (char *)in + 1;
    *keep = 1;
    return refuse;
}

static int record(MPI_Comm comm, int key, void *value, void *state) {
    int n;
    MPI_Comm_size(comm, &n); // A callback may call MPI.
    if (!refuse)
        deleted[deletions++] = (int)(intptr_t)value;
    return refuse;
}

static void attributes(void) {
    int key, plain, found, *bound;
    void *value;
    MPI_Comm copy;
    MPI_Comm_create_keyval(add_one, record, &key, NULL);
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, record, &plain, NULL);
    MPI_Comm_set_attr(WORLD, key, (void *)1); // Small numbers must survive as values.
    MPI_Comm_set_attr(WORLD, plain, (void *)7);
    refuse = MPI_ERR_OTHER;
    FAILS(MPI_ERR_OTHER, MPI_Comm_dup(WORLD, &copy));
    FAILS(MPI_ERR_OTHER, MPI_Comm_delete_attr(WORLD, key));
    CHECK(copy == MPI_COMM_NULL);
    refuse = 0;
    MPI_Comm_dup(WORLD, &copy);
    MPI_Comm_get_attr(copy, key, &value, &found);
    CHECK(found && value == (void *)2);
    MPI_Comm_get_attr(copy, plain, &value, &found);
    CHECK(!found);
    MPI_Comm_set_attr(copy, plain, (void *)3);
    MPI_Comm_free_keyval(&plain);
    MPI_Comm_free(&copy);
    CHECK(plain == MPI_KEYVAL_INVALID && deletions == 2 && deleted[0] == 3 && deleted[1] == 2);
    FAILS(MPI_ERR_KEYVAL, MPI_Type_set_attr(MPI_INT, key, NULL));
    FAILS(MPI_ERR_KEYVAL, MPI_Comm_set_attr(WORLD, MPI_TAG_UB, NULL));
    MPI_Comm_get_attr(WORLD, MPI_TAG_UB, &bound, &found);
    CHECK(found && *bound == 2147483647);
}

static void names_and_info(void) {
    char text[MPI_MAX_INFO_VAL];
    int length, found;
    MPI_Comm_get_name(WORLD, text, &length);
    CHECK(!strcmp(text, "MPI_COMM_WORLD") && length == 14);
    MPI_Type_get_name(MPI_LONG_LONG, text, &length); // a synonym
    CHECK(!strcmp(text, "MPI_LONG_LONG_INT"));

    MPI_Info info, copy;
    MPI_Info_create(&info);
    MPI_Info_set(info, "a", "first");
    MPI_Info_set(info, "mpi_assert_no_any_tag", "true");
    MPI_Info_dup(info, &copy);
    MPI_Info_delete(info, "a");
    FAILS(MPI_ERR_INFO_NOKEY, MPI_Info_delete(info, "a"));
    length = 3;
    MPI_Info_get_string(copy, "a", &length, text, &found);
    CHECK(found && length == 6 && !strcmp(text, "fi"));
    MPI_Comm_set_info(MPI_COMM_SELF, copy);
    MPI_Info_free(&info);
    MPI_Info_free(&copy);
    MPI_Comm_get_info(MPI_COMM_SELF, &info);
    MPI_Info_get(info, "mpi_assert_no_any_tag", 10, text, &found);
    CHECK(found && !strcmp(text, "true"));
    MPI_Info_get(info, "a", 10, text, &found);
    CHECK(!found);
    MPI_Info_free(&info);
    MPI_Info_get(MPI_INFO_ENV, "maxprocs", 10, text, &found);
    CHECK(found && atoi(text) == size);
}

static MPI_Comm blamed;
static int heard;

static void listen(MPI_Comm *comm, int *code, ...) { blamed = *comm, heard = *code; }

static void errors(void) {
    MPI_Comm copy, child;
    MPI_Errhandler handler;
    MPI_Comm_dup(WORLD, &copy);
    MPI_Comm_create_errhandler(listen, &handler);
    MPI_Comm_set_errhandler(copy, handler);
    MPI_Errhandler_free(&handler);
    MPI_Comm_split(copy, 0, 0, &child); // It inherits the handler.
    MPI_Comm_free(&copy);
    CHECK(MPI_Send(&rank, 1, MPI_INT, 0, -5, child) == MPI_ERR_TAG && heard == MPI_ERR_TAG && blamed == child);

    char text[MPI_MAX_ERROR_STRING];
    int class, code, got, length;
    MPI_Error_string(MPI_ERR_TAG, text, &length);
    CHECK(strstr(text, "MPI_Send") && strstr(text, "-5"));
    MPI_Add_error_class(&class);
    MPI_Add_error_code(class, &code);
    MPI_Add_error_string(code, "mine");
    MPI_Error_class(code, &got);
    MPI_Error_string(code, text, &length);
    CHECK(class > MPI_ERR_LASTCODE && got == class && !strcmp(text, "mine"));
    CHECK(MPI_Comm_call_errhandler(child, code) == MPI_SUCCESS && heard == code);
    FAILS(MPI_ERR_ARG, MPI_Remove_error_class(class));
    FAILS(MPI_ERR_ARG, MPI_Remove_error_code(code));
    MPI_Remove_error_string(code);
    MPI_Remove_error_code(code);
    MPI_Add_error_string(class, "my class");
    FAILS(MPI_ERR_ARG, MPI_Remove_error_class(class));
    MPI_Remove_error_string(class);
    MPI_Remove_error_class(class);

    copy = child;
    MPI_Comm_free(&child);
    FAILS(MPI_ERR_COMM, MPI_Comm_rank(copy, &got));
    FAILS(MPI_ERR_COMM, MPI_Comm_size((MPI_Comm)MPI_INT, &got));
    FAILS(MPI_ERR_COMM, MPI_Comm_size((MPI_Comm)0, &got));
    FAILS(MPI_ERR_ARG, MPI_Comm_size(WORLD, NULL));
    FAILS(MPI_ERR_BUFFER, MPI_Send(NULL, 1, MPI_INT, 0, 0, WORLD));
    FAILS(MPI_ERR_BUFFER, MPI_Send(MPI_IN_PLACE, 1, MPI_INT, 0, 0, WORLD));
    FAILS(MPI_ERR_COUNT, MPI_Send(&rank, -1, MPI_INT, 0, 0, WORLD));
}

static jmp_buf escape;

static void leave(MPI_Comm *comm, int *code, ...) { longjmp(escape, *code); }

// C++ programs throw from handlers. This uses the calls that MPI 3.0 removed.
static void handler_that_does_not_return(void) {
    MPI_Errhandler handler;
    MPI_Errhandler_create(leave, &handler);
    MPI_Errhandler_set(WORLD, handler);
    if (!setjmp(escape)) {
        MPI_Send(&rank, 1, MPI_INT, size, 0, WORLD);
        CHECK(0);
    }
    MPI_Errhandler_set(WORLD, MPI_ERRORS_ARE_FATAL);
    MPI_Errhandler_free(&handler);
    MPI_Barrier(WORLD);
}

static void test(void) {
    attributes();
    names_and_info();
    errors();
    handler_that_does_not_return();
}
