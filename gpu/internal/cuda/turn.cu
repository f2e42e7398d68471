// The kernel that runs a turn of a device.StreamQueue: it takes commands from a ring in pinned
// host memory until one ends the turn. turn.ptx is compiled from this file by the command in turn.go.
//
// Every block does its share of each command. No block begins a command before all have finished
// the one before, so all must fit on the device at once. Reads of host memory and fences for the
// whole system take microseconds each, and do not overlap. So only the first block fetches a command,
// and only the last to finish reports it. The others are ordered by fences within the device.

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
  volatile u64 fetched, finished;
  u64 arrivals;
  Command command; // the latest to be fetched
};

DEVICE void fenceSystem() { asm volatile("membar.sys;" ::: "memory"); }
DEVICE void fenceDevice() { asm volatile("membar.gl;" ::: "memory"); }

// copyCommand is run by all threads of a block, and synchronizes them before and after.
DEVICE void copyCommand(Command *dst, Command *src) {
  u32 thread = __nvvm_read_ptx_sreg_tid_x();
  __syncthreads();
  if (thread < sizeof(Command) / 8) ((volatile u64 *)dst)[thread] = ((volatile u64 *)src)[thread];
  __syncthreads();
}

// arrive counts this block as done with a command. The last to be so tells the others and the host.
DEVICE void arrive(Ring *ring, Progress *progress, u64 number) {
  u64 before;
  fenceDevice();
  asm volatile("atom.add.u64 %0, [%1], 1;" : "=l"(before) : "l"(&progress->arrivals) : "memory");
  if (before + 1 == (number + 1) * __nvvm_read_ptx_sreg_nctaid_x()) {
    fenceSystem();
    ring->finished = number + 1;
    fenceDevice(); // so that the host's count never goes back
    progress->finished = number + 1;
  }
}

extern "C" __attribute__((global, launch_bounds(512))) void run_turn(Ring *ring, Progress *progress) {
  __attribute__((shared)) Command command;
  bool leads = __nvvm_read_ptx_sreg_tid_x() == 0;
  for (u64 number = progress->finished;; number++) {
    if (__nvvm_read_ptx_sreg_ctaid_x() == 0) {
      while (leads && (progress->finished < number || ring->posted <= number)) {}
      if (leads) fenceSystem();
      copyCommand(&progress->command, &ring->commands[number % RING]);
      if (leads) fenceDevice(), progress->fetched = number + 1;
    }
    while (leads && progress->fetched <= number) {}
    if (leads) fenceDevice(); // what others have written since is not to be read from this processor's cache
    copyCommand(&command, &progress->command);
    u32 kind = command.kind;
    if (kind == COPY) copyRows(command.copy);
#define CASE(number, name, ...) case number: combine<__VA_ARGS__>(command.combine); break;
    if (kind == COMBINE) switch (command.elem) { ELEMENTS(CASE) }
    __syncthreads();
    if (leads) arrive(ring, progress, number);
    if (kind == END) return;
  }
}
