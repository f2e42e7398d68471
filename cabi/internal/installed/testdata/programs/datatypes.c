#include "check.h"

#include <stddef.h>

static void introspection(void) {
    MPI_Datatype vector, resized, parts[1];
    int ints[3], n[3], combiner, bytes;
    MPI_Aint addresses[2], lb, extent;
    MPI_Type_vector(3, 2, -4, MPI_INT, &vector);
    MPI_Type_create_resized(vector, 8, 100, &resized);
    MPI_Type_free(&vector);
    CHECK(vector == MPI_DATATYPE_NULL);
    MPI_Type_size(resized, &bytes);
    MPI_Type_get_true_extent(resized, &lb, &extent);
    CHECK(bytes == 24 && lb == -32 && extent == 40);
    MPI_Type_get_contents(resized, 0, 2, 1, NULL, addresses, parts);
    CHECK(addresses[0] == 8 && addresses[1] == 100);
    MPI_Type_free(&resized);
    vector = parts[0]; // It outlives the type that it was part of.
    MPI_Type_get_envelope(vector, &n[0], &n[1], &n[2], &combiner);
    CHECK(n[0] == 3 && n[1] == 0 && n[2] == 1 && combiner == MPI_COMBINER_VECTOR);
    MPI_Type_get_contents(vector, 3, 0, 1, ints, NULL, parts);
    CHECK(ints[0] == 3 && ints[1] == 2 && ints[2] == -4 && parts[0] == MPI_INT);
    FAILS(MPI_ERR_TYPE, MPI_Send(ints, 1, vector, MPI_PROC_NULL, 0, WORLD)); // not committed
    MPI_Datatype stale = vector;
    MPI_Type_free(&vector);
    FAILS(MPI_ERR_TYPE, MPI_Type_size(stale, &bytes));
    FAILS(MPI_ERR_TYPE, MPI_Type_free(&parts[0]));
    FAILS(MPI_ERR_COUNT, MPI_Type_contiguous(-1, MPI_INT, &vector));
}

static void large_counts(void) {
    MPI_Datatype huge;
    MPI_Count n[4], bytes, count;
    int small, combiner;
    MPI_Type_contiguous_c((MPI_Count)1 << 33, MPI_SHORT, &huge);
    MPI_Type_size(huge, &small);
    MPI_Type_size_c(huge, &bytes);
    CHECK(small == MPI_UNDEFINED && bytes == (MPI_Count)1 << 34);
    MPI_Type_get_envelope_c(huge, &n[0], &n[1], &n[2], &n[3], &combiner);
    CHECK(n[0] == 0 && n[2] == 1 && combiner == MPI_COMBINER_CONTIGUOUS);
    FAILS(MPI_ERR_TYPE, MPI_Type_get_envelope(huge, &small, &small, &small, &combiner));
    MPI_Status status;
    MPI_Status_set_elements_c(&status, huge, (MPI_Count)1 << 34);
    MPI_Get_count(&status, huge, &small);
    MPI_Get_count_c(&status, MPI_SHORT, &count);
    CHECK(small == 2 && count == (MPI_Count)1 << 34);
    MPI_Type_free(&huge);
}

static void absolute_addresses(void) {
    static int number;
    double real;
    MPI_Aint where[2];
    MPI_Datatype both;
    MPI_Get_address(&number, &where[0]);
    MPI_Get_address(&real, &where[1]);
    MPI_Type_create_struct(2, (int[]){1, 1}, where, (MPI_Datatype[]){MPI_INT, MPI_DOUBLE}, &both);
    MPI_Type_commit(&both);
    number = rank, real = rank / 2.0;
    MPI_Status status;
    MPI_Sendrecv_replace(MPI_BOTTOM, 1, both, right, 0, left, 0, WORLD, &status);
    int elements;
    MPI_Get_elements(&status, both, &elements);
    CHECK(number == left && real == left / 2.0 && elements == 2);
    MPI_Type_free(&both);
}

static void packing(void) {
    unsigned char packed[64];
    int position = 0, numbers[2] = {1, 2}, back[2];
    MPI_Pack(numbers, 2, MPI_INT, packed, 10, &position, WORLD);
    FAILS(MPI_ERR_TRUNCATE, MPI_Pack(numbers, 1, MPI_INT, packed, 10, &position, WORLD));
    CHECK(position == 8);
    MPI_Sendrecv(packed, position, MPI_PACKED, right, 0, back, 2, MPI_INT, left, 0, WORLD, MPI_STATUS_IGNORE);
    CHECK(back[0] == 1 && back[1] == 2);

    struct mixed { long whole; long double real; } value = {-2, 1.5L}, copy = {0};
    MPI_Datatype type;
    MPI_Type_create_struct(2, (int[]){1, 1}, (MPI_Aint[]){0, offsetof(struct mixed, real)}, (MPI_Datatype[]){MPI_LONG, MPI_LONG_DOUBLE}, &type);
    MPI_Type_commit(&type);
    MPI_Aint at = 0, need;
    MPI_Pack_external_size("external32", 1, type, &need);
    MPI_Pack_external("external32", &value, 1, type, packed, sizeof packed, &at);
    CHECK(at == 20 && need == 20 && !memcmp(packed, "\xff\xff\xff\xfe\x3f\xff\x80\0\0\0\0\0\0\0\0\0\0\0\0", 20));
    at = 0;
    MPI_Unpack_external("external32", packed, 20, &at, &copy, 1, type);
    CHECK(copy.whole == -2 && copy.real == 1.5L);
    FAILS(MPI_ERR_UNSUPPORTED_DATAREP, MPI_Pack_external_size("other", 1, type, &need));
    MPI_Type_free(&type);
}

static void predefined(void) {
#define PAIR(T) sizeof(T) + sizeof(int), sizeof(struct { T value; int index; })
#define SCALAR(T) sizeof(T), sizeof(T)
    struct { MPI_Datatype type; int size, extent; } all[] = {
        {MPI_WCHAR, SCALAR(wchar_t)}, {MPI_LONG, SCALAR(long)}, {MPI_C_BOOL, SCALAR(_Bool)}, {MPI_AINT, SCALAR(MPI_Aint)},
        {MPI_LONG_DOUBLE, SCALAR(long double)}, {MPI_C_LONG_DOUBLE_COMPLEX, SCALAR(long double _Complex)},
        {MPI_SHORT_INT, PAIR(short)}, {MPI_DOUBLE_INT, PAIR(double)}, {MPI_LONG_DOUBLE_INT, PAIR(long double)},
    };
    for (size_t i = 0; i < sizeof all / sizeof *all; i++) {
        int bytes;
        MPI_Aint lb, extent;
        MPI_Type_size(all[i].type, &bytes);
        MPI_Type_get_extent(all[i].type, &lb, &extent);
        CHECK(bytes == all[i].size && lb == 0 && extent == all[i].extent);
    }
    MPI_Datatype a, b;
    MPI_Type_create_f90_real(10, MPI_UNDEFINED, &a);
    MPI_Type_create_f90_real(10, MPI_UNDEFINED, &b);
    CHECK(a == b && MPI_Type_fromint(MPI_Type_toint(a)) == a);
}

static void test(void) {
    introspection();
    large_counts();
    absolute_addresses();
    packing();
    predefined();
}
