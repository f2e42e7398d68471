// What hangs on datatypes and windows, the first attribute calls, and handles as integers.
#include "check.h"

static MPI_Win win;

// The arguments of the latest call of a delete callback.
static struct { void *object, *value, *state; int key; } deleted;

#define DELETER(name, Handle)                                           \
    static int name(Handle object, int key, void *value, void *state) { \
        deleted = (__typeof__(deleted)){object, value, state, key};     \
        return MPI_SUCCESS;                                             \
    }

DELETER(forget_comm, MPI_Comm)
DELETER(forget_type, MPI_Datatype)
DELETER(forget_win, MPI_Win)

#define LIFE_OF_AN_ATTRIBUTE(handle, copier, deleter, create, set, get, delete, release)                          \
    do {                                                                                                          \
        int key, found, datum, extra;                                                                             \
        void *value;                                                                                              \
        create(copier, deleter, &key, &extra);                                                                    \
        set(handle, key, &datum);                                                                                 \
        get(handle, key, &value, &found);                                                                         \
        CHECK(found && value == &datum);                                                                          \
        delete(handle, key);                                                                                      \
        CHECK(deleted.object == handle && deleted.key == key && deleted.value == &datum && deleted.state == &extra); \
        get(handle, key, &value, &found);                                                                         \
        release(&key);                                                                                            \
        CHECK(!found && key == MPI_KEYVAL_INVALID);                                                               \
    } while (0)

static void attributes(void) {
    LIFE_OF_AN_ATTRIBUTE(WORLD, MPI_DUP_FN, forget_comm,
                         MPI_Keyval_create, MPI_Attr_put, MPI_Attr_get, MPI_Attr_delete, MPI_Keyval_free);
    LIFE_OF_AN_ATTRIBUTE(MPI_INT, MPI_TYPE_DUP_FN, forget_type,
                         MPI_Type_create_keyval, MPI_Type_set_attr, MPI_Type_get_attr, MPI_Type_delete_attr, MPI_Type_free_keyval);
    LIFE_OF_AN_ATTRIBUTE(win, MPI_WIN_DUP_FN, forget_win,
                         MPI_Win_create_keyval, MPI_Win_set_attr, MPI_Win_get_attr, MPI_Win_delete_attr, MPI_Win_free_keyval);
}

static void names_and_hints(void) {
    char text[MPI_MAX_OBJECT_NAME];
    int length, found;
    MPI_Datatype type;
    MPI_Type_contiguous(3, MPI_INT, &type);
    MPI_Type_set_name(type, "triple");
    MPI_Type_get_name(type, text, &length);
    CHECK(!strcmp(text, "triple") && length == 6);
    MPI_Type_free(&type);
    MPI_Win_set_name(win, "pane");
    MPI_Win_get_name(win, text, &length);
    CHECK(!strcmp(text, "pane") && length == 4);

    MPI_Info info;
    MPI_Info_create(&info);
    MPI_Info_set(info, "accumulate_ordering", "none");
    MPI_Win_set_info(win, info);
    MPI_Info_free(&info);
    MPI_Win_get_info(win, &info);
    MPI_Info_get(info, "accumulate_ordering", 20, text, &found);
    CHECK(found && !strcmp(text, "none"));
    MPI_Info_free(&info);
}

static MPI_Win blamed;
static int heard;

static void listen(MPI_Win *window, int *code, ...) { blamed = *window, heard = *code; }

static void ignore(void *in, void *inout, int *count, MPI_Datatype *type) {}

#define ROUND_TRIP(Kind, handle) CHECK(MPI_##Kind##_fromint(MPI_##Kind##_toint(handle)) == handle)

// The ABI gives a predefined handle its own value as an integer.
#define PREDEFINED(Kind, handle)                                \
    do {                                                        \
        CHECK(MPI_##Kind##_toint(handle) == (intptr_t)handle);  \
        ROUND_TRIP(Kind, handle);                               \
    } while (0)

static void error_handler(void) {
    MPI_Errhandler handler, got;
    MPI_Win_create_errhandler(listen, &handler);
    MPI_Win_set_errhandler(win, handler);
    MPI_Win_get_errhandler(win, &got);
    CHECK(got == handler);
    ROUND_TRIP(Errhandler, handler);
    MPI_Errhandler_free(&got), MPI_Errhandler_free(&handler);
    CHECK(MPI_Win_call_errhandler(win, MPI_ERR_DISP) == MPI_SUCCESS && blamed == win && heard == MPI_ERR_DISP);
}

static void operations(void) {
    for (int commutes = 0; commutes < 2; commutes++) {
        MPI_Op op;
        int got = -1;
        MPI_Op_create(ignore, commutes, &op);
        MPI_Op_commutative(op, &got);
        CHECK(got == commutes);
        ROUND_TRIP(Op, op);
        MPI_Op_free(&op);
    }
}

static void integers(void) {
    MPI_Comm comm;
    MPI_Group group;
    MPI_Info info;
    MPI_Request request;
    MPI_Message message;
    int got;
    MPI_Comm_dup(MPI_COMM_SELF, &comm);
    MPI_Comm_group(comm, &group);
    MPI_Info_create(&info);
    MPI_Issend(&right, 1, MPI_INT, 0, 0, comm, &request);
    MPI_Mprobe(0, 0, comm, &message, MPI_STATUS_IGNORE);
    ROUND_TRIP(Comm, comm);
    ROUND_TRIP(Group, group);
    ROUND_TRIP(Info, info);
    ROUND_TRIP(Request, request);
    ROUND_TRIP(Message, message);
    ROUND_TRIP(Win, win);
    PREDEFINED(Comm, WORLD);
    PREDEFINED(File, MPI_FILE_NULL);
    PREDEFINED(Session, MPI_SESSION_NULL);
    MPI_Mrecv(&got, 1, MPI_INT, &message, MPI_STATUS_IGNORE);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Info_free(&info), MPI_Group_free(&group), MPI_Comm_free(&comm);
}

static void test(void) {
    MPI_Win_create_dynamic(MPI_INFO_NULL, WORLD, &win);
    attributes();
    names_and_hints();
    error_handler();
    operations();
    integers();
    MPI_Win_free(&win);
}
