package bootstrap

import (
	"os"
	"strconv"
	"syscall"
)

// Join links this process to whatever started it: gompirun's agent or another
// launcher. With neither, the process is a world of one. Processes that the
// caller starts afterwards do not inherit its place in the job.
func Join() (Client, error) {
	if text := os.Getenv(TicketVariable); text != "" {
		return joinAgent(text)
	}
	return InProcess(1, 1)[0], nil
}

func joinAgent(text string) (Client, error) {
	ticket, err := ParseTicket(text)
	if err != nil {
		return nil, err
	}
	os.Unsetenv(TicketVariable)
	// The agent also offers PMI. A wrapper may have closed that descriptor and
	// its number may be in use again, so it is hidden rather than closed.
	if fd, err := strconv.Atoi(os.Getenv("PMI_FD")); err == nil && fd > 2 {
		syscall.CloseOnExec(fd)
	}
	os.Unsetenv("PMI_FD")
	return dialAgent(ticket, os.Exit)
}
