// The calls on datatypes that need more than the conversion of their arguments.
#include "translate.h"

// convert_contents converts the constants among the integers that describe an array's type. With large counts,
// the integers lack the array's sizes.
static int convert_contents(int code, int datatype, int *integers) {
    MPI_Count count, addresses, large_counts, types;
    int combiner;
    if (code != MPI_SUCCESS || CALL(Type_get_envelope_c, Datatype_in(datatype), &count, &addresses, &large_counts, &types, &combiner) != MPI_SUCCESS)
        return code;
    if (combiner == MPI_COMBINER_SUBARRAY || combiner == MPI_COMBINER_DARRAY)
        integers[count - 1] = order_out(integers[count - 1]);
    if (combiner == MPI_COMBINER_DARRAY) {
        int ndims = integers[2], *distribs = integers + count - 1 - 3 * ndims, *dargs = distribs + ndims;
        for (int i = 0; i < ndims; i++)
            distribs[i] = distribution_out(distribs[i]), dargs[i] = darg_out(dargs[i]);
    }
    return code;
}

EXPORT(int, MPI_Type_get_contents, int datatype, int max_integers, int max_addresses, int max_datatypes, int *integers, MPI_Aint *addresses,
       int *datatypes) {
    int code = translated_Type_get_contents(datatype, max_integers, max_addresses, max_datatypes, integers, addresses, datatypes);
    return convert_contents(code, datatype, integers);
}

EXPORT(int, MPI_Type_get_contents_c, int datatype, MPI_Count max_integers, MPI_Count max_addresses, MPI_Count max_large_counts,
       MPI_Count max_datatypes, int *integers, MPI_Aint *addresses, MPI_Count *large_counts, int *datatypes) {
    int code = translated_Type_get_contents_c(datatype, max_integers, max_addresses, max_large_counts, max_datatypes, integers, addresses,
                                              large_counts, datatypes);
    return convert_contents(code, datatype, integers);
}

static bool is_marker(int type) { return type == MPICH_LB || type == MPICH_UB; }

// struct_with_markers makes a struct that has MPI_LB or MPI_UB, which MPI 3.0 removed: it is the other members, resized.
static int struct_with_markers(int count, const int *lengths, const MPI_Aint *displacements, const int *types, int *newtype) {
    int *member_lengths = allocate(2 * (size_t)count, sizeof(int)), *member_types = member_lengths + count, members;
    MPI_Aint lb = INTPTR_MAX, ub = INTPTR_MIN, members_lb, members_extent;
    for (int i = 0; i < count; i++) {
        member_lengths[i] = is_marker(types[i]) ? 0 : lengths[i];
        member_types[i] = is_marker(types[i]) ? MPICH_BYTE : types[i];
        if (types[i] == MPICH_LB && lengths[i] > 0 && displacements[i] < lb)
            lb = displacements[i];
        if (types[i] == MPICH_UB && lengths[i] > 0 && displacements[i] > ub)
            ub = displacements[i];
    }
    int code = translated_Type_create_struct(count, member_lengths, displacements, member_types, &members);
    free(member_lengths);
    if (code != MPI_SUCCESS)
        return code;
    MPI_Datatype ours = Datatype_in(members);
    CALL(Type_get_extent, ours, &members_lb, &members_extent);
    lb = lb == INTPTR_MAX ? members_lb : lb;
    ub = ub == INTPTR_MIN ? members_lb + members_extent : ub;
    OUT(MPI_Datatype, Datatype, newtype);
    code = CALL(Type_create_resized, ours, lb, ub - lb, newtype_);
    STORE(Datatype, newtype);
    CALL(Type_free, &ours);
    return finish(code);
}

EXPORT(int, MPI_Type_create_struct, int count, const int *lengths, const MPI_Aint *displacements, const int *types, int *newtype) {
    for (int i = 0; i < count && lengths && displacements && types; i++) {
        if (is_marker(types[i]))
            return struct_with_markers(count, lengths, displacements, types, newtype);
    }
    return translated_Type_create_struct(count, lengths, displacements, types, newtype);
}

EXPORT(int, MPI_Type_struct, int count, const int *lengths, const MPI_Aint *displacements, const int *types, int *newtype) {
    return mpich_MPI_Type_create_struct(count, lengths, displacements, types, newtype);
}
