// The kernel that runs a turn of a device.StreamQueue: it takes commands from a ring in pinned
// host memory until one ends the turn. turn.ptx is compiled from this file by the command in turn.go.
//
// Every block reads each command and does its share. No block begins a command before all have
// finished the one before, so all must fit on the device at once.

#include "moves.cuh"

enum { COMBINE, COPY, END };
enum { RING = 64 };

// Command, Ring and Progress have the layouts of the Go types of those names in turn.go.
struct Command {
  u32 kind, elem;
  KernelArgs combine;
  Rows copy;
};

struct Ring {
  alignas(64) volatile u64 posted;   // commands, by the host
  alignas(64) volatile u64 finished; // commands, by the kernel
  alignas(64) u64 turns[2];          // for the stream's own waits
  alignas(64) Command commands[RING];
};
static_assert(__builtin_offsetof(Ring, commands) == 192, "as in turn.go");

// Progress is in device memory, which blocks poll more cheaply.
struct Progress {
  volatile u64 finished;
  u64 arrivals;
};

DEVICE void fence() { asm volatile("membar.sys;" ::: "memory"); }

// arrive counts this block as done with a command. The last to be so tells the others and the host.
DEVICE void arrive(Ring *ring, Progress *progress, u64 number) {
  u64 before;
  asm volatile("atom.add.u64 %0, [%1], 1;" : "=l"(before) : "l"(&progress->arrivals) : "memory");
  if (before + 1 == (number + 1) * __nvvm_read_ptx_sreg_nctaid_x()) {
    fence();
    ring->finished = number + 1;
    fence(); // so that the host's count never goes back
    progress->finished = number + 1;
  }
}

extern "C" __attribute__((global, launch_bounds(512))) void run_turn(Ring *ring, Progress *progress) {
  __attribute__((shared)) Command command;
  u32 thread = __nvvm_read_ptx_sreg_tid_x();
  for (u64 number = progress->finished;; number++) {
    while (thread == 0 && (progress->finished < number || ring->posted <= number)) {}
    __syncthreads();
    fence(); // what others have written since is not to be read from this processor's cache
    if (thread < sizeof command / 8) ((u64 *)&command)[thread] = ((volatile u64 *)&ring->commands[number % RING])[thread];
    __syncthreads();
    u32 kind = command.kind;
    if (kind == COPY) copyRows(command.copy);
#define CASE(number, name, ...) case number: combine<__VA_ARGS__>(command.combine); break;
    if (kind == COMBINE) switch (command.elem) { ELEMENTS(CASE) }
    fence();
    __syncthreads();
    if (thread == 0) arrive(ring, progress, number);
    if (kind == END) return;
  }
}
