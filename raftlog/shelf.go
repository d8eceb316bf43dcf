package raftlog

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
)

const snapshotSuffix = ".snapshot"

// shelf is where snapshots are kept: files, or their like in memory.
type shelf interface {
	// names returns the finished snapshots in ascending order.
	names() ([]string, error)
	create(name string) (draft, error)
	open(name string) (r readerAtCloser, size int64, err error)
	// keepOnly removes all else. What cannot be removed yet, being open on Windows, goes the next time.
	keepOnly(name string)
	path(name string) string
}

type draft interface {
	io.Writer
	publish() error
	discard()
}

type readerAtCloser interface {
	io.ReaderAt
	io.Closer
}

type diskShelf string

func (d diskShelf) path(name string) string { return filepath.Join(string(d), name) }

func (d diskShelf) names() ([]string, error) {
	return fs.Glob(os.DirFS(string(d)), "*"+snapshotSuffix)
}

func (d diskShelf) create(name string) (draft, error) {
	file, err := os.OpenFile(d.path(name+temporarySuffix), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	return diskDraft{file}, err
}

func (d diskShelf) open(name string) (readerAtCloser, int64, error) {
	file, err := os.Open(d.path(name))
	if err != nil {
		return nil, 0, err
	}
	info, err := file.Stat()
	if err != nil {
		return nil, 0, errors.Join(err, file.Close())
	}
	return file, info.Size(), nil
}

func (d diskShelf) keepOnly(name string) {
	files, _ := os.ReadDir(string(d))
	for _, file := range files {
		if file.Name() != name && strings.HasSuffix(strings.TrimSuffix(file.Name(), temporarySuffix), snapshotSuffix) {
			_ = os.Remove(d.path(file.Name()))
		}
	}
}

type diskDraft struct{ *os.File }

func (d diskDraft) publish() error {
	if err := d.Close(); err != nil {
		return err
	}
	return publishFile(d.Name(), strings.TrimSuffix(d.Name(), temporarySuffix))
}

func (d diskDraft) discard() {
	_ = d.Close()
	_ = os.Remove(d.Name())
}

type memoryShelf struct {
	mu        sync.Mutex
	snapshots map[string][]byte
}

func (*memoryShelf) path(name string) string { return name + " in memory" }

func (m *memoryShelf) names() ([]string, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Sorted(maps.Keys(m.snapshots)), nil
}

func (m *memoryShelf) create(name string) (draft, error) {
	return &memoryDraft{shelf: m, name: name}, nil
}

func (m *memoryShelf) open(name string) (readerAtCloser, int64, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	data, ok := m.snapshots[name]
	if !ok {
		return nil, 0, fs.ErrNotExist
	}
	return memoryReader{bytes.NewReader(data)}, int64(len(data)), nil
}

func (m *memoryShelf) keepOnly(name string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	maps.DeleteFunc(m.snapshots, func(other string, _ []byte) bool { return other != name })
}

type memoryDraft struct {
	bytes.Buffer
	shelf *memoryShelf
	name  string
}

func (d *memoryDraft) publish() error {
	d.shelf.mu.Lock()
	defer d.shelf.mu.Unlock()
	if d.shelf.snapshots == nil {
		d.shelf.snapshots = map[string][]byte{}
	}
	d.shelf.snapshots[d.name] = d.Bytes()
	return nil
}

func (*memoryDraft) discard() {}

type memoryReader struct{ *bytes.Reader }

func (memoryReader) Close() error { return nil }
