package disk

import (
	"os"
	"syscall"
)

// flushData leaves out the time of the change, which would cost the file system a flush of its own.
func flushData(file *os.File) error {
	return os.NewSyscallError("fdatasync", syscall.Fdatasync(int(file.Fd())))
}
