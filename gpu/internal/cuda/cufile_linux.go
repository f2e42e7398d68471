package cuda

import "golang.org/x/sys/unix"

const openDirect = unix.O_DIRECT
