// Dynamic processes. The first argument names a role.
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#define CHECK(condition)                                          \
    do {                                                          \
        if (!(condition)) {                                       \
            printf("%s:%d: %s\n", __FILE__, __LINE__, #condition); \
            MPI_Abort(MPI_COMM_WORLD, 1);                         \
        }                                                         \
    } while (0)

static int rank;

static int class_of(int code) {
    MPI_Error_class(code, &code);
    return code;
}

// meet uses an inter-communicator and its merger, disconnects, and returns how many ranks share this one's memory.
static int meet(MPI_Comm *inter, int high) {
    MPI_Comm all, node;
    MPI_Win win;
    MPI_Aint bytes;
    int size, sum = 1, neighbors, unit, *own, *first, remote, local;
    MPI_Comm_remote_size(*inter, &remote);
    MPI_Comm_size(*inter, &local);
    MPI_Intercomm_merge(*inter, high, &all);
    MPI_Comm_size(all, &size);
    MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, all);
    CHECK(sum == size && size == remote + local);
    MPI_Group ours, theirs;
    MPI_Comm again;
    MPI_Comm_group(*inter, &ours);
    MPI_Comm_remote_group(*inter, &theirs);
    MPI_Intercomm_create_from_groups(ours, 0, theirs, 0, "again", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &again);
    MPI_Comm_disconnect(&again);
    MPI_Comm_group(all, &ours);
    MPI_Comm_create_from_group(ours, "again", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &again);
    MPI_Comm_disconnect(&again);
    MPI_Comm_split_type(all, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
    MPI_Comm_size(node, &neighbors);
    MPI_Win_allocate_shared(sizeof(int), sizeof(int), MPI_INFO_NULL, node, &own, &win);
    *own = 1;
    MPI_Win_fence(0, win);
    for (int i = 0; i < neighbors; i++) {
        MPI_Win_shared_query(win, i, &bytes, &unit, &first);
        CHECK(*first == 1);
    }
    MPI_Win_free(&win);
    MPI_Comm_free(&node);
    MPI_Comm_free(&all);
    MPI_Comm_disconnect(inter);
    CHECK(*inter == MPI_COMM_NULL);
    return neighbors;
}

static void child(char **argv) {
    MPI_Comm parent;
    char name[MPI_MAX_OBJECT_NAME], dir[4096];
    int length, *app, found;
    MPI_Comm_get_parent(&parent);
    MPI_Comm_get_name(parent, name, &length);
    MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_APPNUM, &app, &found);
    CHECK(!strcmp(name, "MPI_COMM_PARENT") && found && *app == atoi(argv[2]) && *app == (rank > 0));
    CHECK(*app == 0 || (getcwd(dir, sizeof dir) && !strcmp(dir, "/") && !strcmp(getenv("GREETING"), "a b=c")));
    meet(&parent, 1);
    MPI_Comm_get_parent(&parent);
    CHECK(parent == MPI_COMM_NULL);
}

static void parent(char *self) {
    MPI_Comm children;
    MPI_Info infos[2] = {MPI_INFO_NULL};
    char *commands[] = {self, self}, *first[] = {"child", "0", NULL}, *second[] = {"child", "1", NULL}, **argvs[] = {first, second};
    int counts[] = {1, 2}, codes[] = {-1, -1, -1};
    MPI_Info_create(&infos[1]);
    MPI_Info_set(infos[1], "wdir", "/");
    MPI_Info_set(infos[1], "soft", "1:2");
    MPI_Info_set(infos[1], "env", "OTHER=1\nGREETING=a b=c");
    if (rank == 0)
        MPI_Comm_spawn_multiple(2, commands, argvs, counts, infos, 0, MPI_COMM_WORLD, &children, codes);
    else
        MPI_Comm_spawn_multiple(-1, NULL, NULL, NULL, NULL, 0, MPI_COMM_WORLD, &children, codes);
    CHECK(codes[0] == MPI_SUCCESS && codes[2] == MPI_SUCCESS);
    printf("parent: %d share memory\n", meet(&children, 0));
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    CHECK(class_of(MPI_Comm_spawn("/no/such/program", MPI_ARGV_NULL, 1, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &children, codes)) == MPI_ERR_SPAWN);
    CHECK(children == MPI_COMM_NULL && (rank > 0 || codes[0] == MPI_ERR_SPAWN));
    CHECK(class_of(MPI_Comm_spawn(self, MPI_ARGV_NULL, -1, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &children, codes)) == MPI_ERR_ARG);
}

// server serves a client twice, and then one that dies.
static void server(void) {
    char port[MPI_MAX_PORT_NAME];
    MPI_Comm client;
    if (rank == 0) {
        MPI_Open_port(MPI_INFO_NULL, port);
        MPI_Publish_name("../a service", MPI_INFO_NULL, port);
    }
    for (int i = 0; i < 2; i++) {
        MPI_Comm_accept(rank == 0 ? port : NULL, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &client);
        printf("server: %d share memory\n", meet(&client, 0));
    }
    MPI_Comm_accept(port, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &client);
    MPI_Comm_set_errhandler(client, MPI_ERRORS_RETURN);
    CHECK(MPI_Recv(NULL, 0, MPI_INT, 0, 0, client, MPI_STATUS_IGNORE) != MPI_SUCCESS);
    puts("server: the client has died");
}

static void client(void) {
    char port[MPI_MAX_PORT_NAME];
    MPI_Comm server;
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    while (MPI_Lookup_name("../a service", MPI_INFO_NULL, port) != MPI_SUCCESS)
        usleep(10000); // the server is still starting
    CHECK(class_of(MPI_Publish_name("../a service", MPI_INFO_NULL, port)) == MPI_ERR_SERVICE);
    CHECK(class_of(MPI_Unpublish_name("../a service", MPI_INFO_NULL, port)) == MPI_ERR_SERVICE);
    strcat(port, "\r\n"); // as from a file
    for (int i = 0; i < 2; i++) {
        MPI_Comm_connect(port, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &server);
        meet(&server, 1);
    }
    MPI_Comm_connect(port, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &server);
    _exit(7);
}

static void mistakes(void) {
    char port[MPI_MAX_PORT_NAME], forged[MPI_MAX_PORT_NAME];
    MPI_Comm other;
    MPI_Info brief;
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    MPI_Info_create(&brief);
    MPI_Info_set(brief, "timeout", "0.05");
    MPI_Open_port(MPI_INFO_NULL, port);
    strcpy(forged, port);
    strchr(forged, '/')[1] = '0'; // no secret has that digit
    CHECK(class_of(MPI_Comm_connect(forged, MPI_INFO_NULL, 0, MPI_COMM_SELF, &other)) == MPI_ERR_PORT);
    CHECK(class_of(MPI_Comm_connect(port, brief, 0, MPI_COMM_SELF, &other)) == MPI_ERR_PORT);
    CHECK(class_of(MPI_Comm_accept(port, brief, 0, MPI_COMM_SELF, &other)) == MPI_ERR_PORT); // that caller has given up
    CHECK(class_of(MPI_Comm_connect("nonsense", MPI_INFO_NULL, 0, MPI_COMM_SELF, &other)) == MPI_ERR_PORT);
    CHECK(MPI_Close_port(port) == MPI_SUCCESS && class_of(MPI_Close_port(port)) == MPI_ERR_PORT);
    CHECK(class_of(MPI_Comm_accept(port, MPI_INFO_NULL, 0, MPI_COMM_SELF, &other)) == MPI_ERR_PORT);
    CHECK(class_of(MPI_Lookup_name("../a service", MPI_INFO_NULL, port)) == MPI_ERR_NAME);
    CHECK(class_of(MPI_Comm_join(-1, &other)) == MPI_ERR_ARG);
    puts("all refused");
}

// join meets a process that it has forked. Their socket is as it was afterwards.
static void join(int fd, int high) {
    MPI_Comm other;
    char mark = 'x';
    MPI_Comm_join(fd, &other);
    CHECK(write(fd, &mark, 1) == 1 && read(fd, &mark, 1) == 1 && mark == 'x');
    printf("joined: %d share memory\n", meet(&other, high));
}

int main(int argc, char **argv) {
    int pair[2], forked = 0;
    if (!strcmp(argv[1], "join")) {
        CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, pair) == 0);
        forked = fork() == 0;
    }
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (!strcmp(argv[1], "parent"))
        parent(argv[0]);
    else if (!strcmp(argv[1], "child"))
        child(argv);
    else if (!strcmp(argv[1], "server"))
        server();
    else if (!strcmp(argv[1], "client"))
        client();
    else if (!strcmp(argv[1], "mistakes"))
        mistakes();
    else
        join(pair[forked], forked);
    return MPI_Finalize();
}
