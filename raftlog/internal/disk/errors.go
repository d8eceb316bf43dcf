package disk

import (
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"syscall"
	"time"
)

// ErrLocked means that a node is running in the directory.
var ErrLocked = errors.New("locked")

// Fault is an error after which the disk cannot be trusted.
type Fault struct{ error }

func (f Fault) Unwrap() error { return f.error }

// Damaged describes a file that cannot be trusted. Repairing it in place is never offered:
// a voter that has forgotten a vote or an entry could make the quorum lose acknowledged data.
func Damaged(path string, cause error) error {
	return Fault{fmt.Errorf("%s is damaged: %w; move the whole data directory aside and start this node "+
		"with an empty one, which will follow the other voters as an observer; then add it as a voter again", path, cause)}
}

// WriteFailed describes a file that could not be written.
func WriteFailed(path string, cause error) error {
	return Fault{fmt.Errorf("cannot write %s: %w; make room or repair the disk, then start the node again", path, cause)}
}

// Stalled describes a write that does not end.
func Stalled(path string, timeout time.Duration) error {
	return Fault{fmt.Errorf("a write to %s has taken more than %v: check the disk, then start the node again", path, timeout)}
}

// Passing reports whether an error comes of a shortage that passes, such as of file descriptors, and says nothing about the disk.
func Passing(err error) bool {
	const tooManyOpenFiles = syscall.Errno(4) // That is Windows' number. Elsewhere it is EINTR, which passes too.
	errno, ok := errors.AsType[syscall.Errno](err)
	shortages := []syscall.Errno{tooManyOpenFiles, syscall.EMFILE, syscall.ENFILE, syscall.ENOMEM, syscall.ENOBUFS, syscall.EBUSY}
	return ok && (errno.Temporary() || slices.Contains(shortages, errno))
}

// CatchPanic turns a panic into an error. That includes a memory fault, which is how damage to a mapped file shows.
func CatchPanic(call func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v", cause)
		}
	}()
	return call()
}
