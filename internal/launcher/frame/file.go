package frame

import (
	"errors"
	"io"
	"net"
	"os"

	"golang.org/x/sys/unix"
)

// SendFile is Send with a file's descriptor, which the receiver takes from its FileReader.
func SendFile(conn *net.UnixConn, data []byte, file *os.File) error {
	raw, err := file.SyscallConn()
	if err != nil {
		return err
	}
	var sendErr error
	err = raw.Control(func(fd uintptr) { sendErr = sendOnSocket(conn, data, unix.UnixRights(int(fd))) })
	return errors.Join(err, sendErr)
}

// FileReader reads from a Unix socket, and keeps the descriptor that last came with the bytes.
type FileReader struct {
	conn    *net.UnixConn
	control []byte
	file    *os.File
	lost    bool
}

// NewFileReader returns a reader of conn.
func NewFileReader(conn *net.UnixConn) *FileReader {
	return &FileReader{conn: conn, control: make([]byte, unix.CmsgSpace(4))}
}

func (r *FileReader) Read(b []byte) (int, error) {
	n, controlSize, flags, _, err := r.conn.ReadMsgUnix(b, r.control)
	if errors.Is(err, io.EOF) {
		return 0, io.EOF
	}
	if err != nil {
		return 0, err
	}
	r.lost = r.lost || flags&unix.MSG_CTRUNC != 0
	messages, _ := unix.ParseSocketControlMessage(r.control[:controlSize]) // TakeFile reports a file that has not come
	for _, m := range messages {
		fds, _ := unix.ParseUnixRights(&m)
		for _, fd := range fds {
			if r.file != nil {
				r.file.Close()
			}
			r.file = os.NewFile(uintptr(fd), "received")
		}
	}
	return n, nil
}

// TakeFile returns the file that has come since the last call. It must not overlap with Read.
func (r *FileReader) TakeFile() (*os.File, error) {
	file, lost := r.file, r.lost
	r.file, r.lost = nil, false
	switch {
	case file != nil:
		return file, nil
	case lost:
		return nil, unix.EMFILE // the kernel drops a descriptor for which the receiver has no room
	}
	return nil, errors.New("no descriptor has arrived")
}
