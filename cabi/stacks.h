// The switch between the program's stack and the library's. enter.c says what it is for.
#ifndef GOMPI_STACKS_H
#define GOMPI_STACKS_H

// Where to resume on a stack. The first two fields are a frame record, which a frame pointer may point to.
struct context { void *bp, *pc, *sp; };

#ifdef __x86_64__

// switch_stack saves the current context in from, and resumes to. The compiler saves all other registers.
// Its callers are unwound by their frame pointers, which are good at each of these instructions.
static inline __attribute__((always_inline)) void switch_stack(struct context *from, struct context *to) {
    __asm__ volatile("leaq 1f(%%rip), %%rax\n"
                     "movq %%rbp, (%0)\n movq %%rax, 8(%0)\n movq %%rsp, 16(%0)\n"
                     "movq 16(%1), %%rsp\n movq (%1), %%rbp\n jmpq *8(%1)\n"
                     "1:"
                     : "+D"(from), "+S"(to)
                     : "m"(*(char *)__builtin_frame_address(0))
                     : "rax", "rbx", "rcx", "rdx", "r8", "r9", "r10", "r11", "r12", "r13", "r14", "r15", "xmm0", "xmm1", "xmm2",
                       "xmm3", "xmm4", "xmm5", "xmm6", "xmm7", "xmm8", "xmm9", "xmm10", "xmm11", "xmm12", "xmm13", "xmm14",
                       "xmm15", "cc", "memory");
}

#else

// No thread is pinned here.
static inline void switch_stack(struct context *from, struct context *to) { __builtin_trap(); }

#endif
#endif
