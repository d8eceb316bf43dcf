package disk

import "fmt"

// A directory begins at the first format version, and stays there until it holds something that needs a later one.
// So a cluster that uses nothing new can go back to an earlier release.
const (
	formatKey    = "gokraft.format.version"
	firstFormat  = 1
	newestFormat = 2
	// journalInUse is added to the version from Open until a clean Close. A release that knows
	// no journal would miss the entries in it, and so must refuse the directory.
	journalInUse = 100
)

// RaiseFormat makes releases that do not read a format version refuse the directory. It is for one goroutine at a time.
func (d *Disk) RaiseFormat(version int) error {
	if version <= max(d.format, firstFormat) || d.directory == "" {
		return nil
	}
	if err := d.directory.raiseFormat(version); err != nil {
		return fmt.Errorf("cannot raise %s to format version %d: %w", d.directory, version, err)
	}
	d.format = version
	return nil
}

func (d Directory) raiseFormat(version int) error {
	if version > newestFormat {
		return fmt.Errorf("this release reads up to %d", newestFormat)
	}
	return d.changeFormat(func(stored int) int { return max(stored, stored/journalInUse*journalInUse+version) })
}

// changeFormat rewrites meta.properties if the version is to be another.
func (d Directory) changeFormat(change func(stored int) int) error {
	stored, err := d.storedFormat()
	if err != nil || change(stored) == stored {
		return err
	}
	id, owner, err := d.ReadMeta()
	if err != nil {
		return err
	}
	return d.writeMeta(owner, id, change(stored))
}

func (d Directory) storedFormat() (int, error) {
	meta, err := readProperties(d.path(metaFile))
	if err != nil {
		return 0, err
	}
	return meta.GetInt(formatKey, 0), nil
}
