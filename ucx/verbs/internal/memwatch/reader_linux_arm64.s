#include "go_asm.h"
#include "textflag.h"

#define SYS_read 63
#define SYS_write 64
#define SYS_ppoll 73
#define EBADF 9

// reader is a thread's function in C's convention: it takes the journal in R0, and uses no stack
// and no register that it would have to save. It ends if the program closes the descriptor.
TEXT reader<>(SB), NOSPLIT|NOFRAME, $0
	MOVD R0, R9
	ADD  $journal_reading, R9, R10
	ADD  $journal_count, R9, R11

wait:
	ADD  $journal_faults, R9, R0
	MOVD $1, R1
	MOVD ZR, R2
	MOVD ZR, R3
	MOVD $SYS_ppoll, R8
	SVC

	MOVD  $1, R0
	MOVD  R0, (R10)
	DMB   $0xb
	MOVWU journal_faults(R9), R0
	MOVD  (R11), R12
	AND   $(const_ringSize-1), R12, R1
	ADD   R1<<5, R9, R1
	ADD   $journal_ring, R1
	MOVD  $32, R2
	MOVD  $SYS_read, R8
	SVC
	CMN   $EBADF, R0
	BEQ   end
	CMP   $32, R0
	BNE   counted
	ADD   $1, R12
	STLR  R12, (R11)

counted:
	STLR ZR, (R10)
	MOVD journal_eventFD(R9), R0
	ADD  $journal_one, R9, R1
	MOVD $8, R2
	MOVD $SYS_write, R8
	SVC
	B    wait

end:
	RET

// func readerEntry() uintptr
TEXT ·readerEntry(SB), NOSPLIT, $0-8
	MOVD $reader<>(SB), R0
	MOVD R0, ret+0(FP)
	RET
