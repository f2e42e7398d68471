#include "go_asm.h"
#include "textflag.h"

#define SYS_read 0
#define SYS_write 1
#define SYS_ppoll 271
#define EBADF 9

// reader is a thread's function in C's convention: it takes the journal in DI, and uses no stack
// and no register that it would have to save. It ends if the program closes the descriptor.
TEXT reader<>(SB), NOSPLIT|NOFRAME, $0
	MOVQ DI, R9

wait:
	LEAQ journal_faults(R9), DI
	MOVQ $1, SI
	XORQ DX, DX
	XORQ R10, R10
	MOVQ $SYS_ppoll, AX
	SYSCALL

	MOVQ  $1, AX
	XCHGQ AX, journal_reading(R9)
	MOVL  journal_faults(R9), DI
	MOVQ  journal_count(R9), SI
	ANDQ  $(const_ringSize-1), SI
	SHLQ  $5, SI
	LEAQ  journal_ring(R9)(SI*1), SI
	MOVQ  $32, DX
	MOVQ  $SYS_read, AX
	SYSCALL
	CMPQ  AX, $-EBADF
	JEQ   end
	CMPQ  AX, $32
	JNE   counted
	INCQ  journal_count(R9)

counted:
	MOVQ $0, journal_reading(R9)
	MOVQ journal_eventFD(R9), DI
	LEAQ journal_one(R9), SI
	MOVQ $8, DX
	MOVQ $SYS_write, AX
	SYSCALL
	JMP  wait

end:
	RET

// func readerEntry() uintptr
TEXT ·readerEntry(SB), NOSPLIT, $0-8
	LEAQ reader<>(SB), AX
	MOVQ AX, ret+0(FP)
	RET
