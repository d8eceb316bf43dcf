package kafkadir

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"

	"github.com/gokraft/gokraft/metadata"
	"github.com/gokraft/gokraft/raftlog"
)

// Export writes the directories from which Kafka's own controllers go on where gokraft's stopped ones left off. Brokers
// that are running carry on with them. The empty directory out gets one for each voter, named by its id. Kafka's controller
// of that id takes it as its metadata log directory, without formatting, and listens at that voter's address.
//
// dirs must be those of a majority of the voters. Each is retired: it can still be read, but no node opens it again.
func Export(ctx context.Context, dirs []string, out string, options Options) (Report, error) {
	p := newPlan(options)
	if err := p.planExport(ctx, dirs, out); err != nil {
		return Report{}, err
	}
	if err := p.agree(ctx); err != nil || options.DryRun {
		return p.Report, err
	}
	isNew := !exists(out)
	if err := os.MkdirAll(out, 0o700); err != nil {
		return p.Report, fmt.Errorf("%w: name a directory that you may write into; nothing has been changed", err)
	}
	made, err := p.export(dirs, out)
	if err != nil {
		for _, home := range made {
			err = errors.Join(err, os.RemoveAll(home))
		}
		if isNew {
			err = errors.Join(err, os.Remove(out))
		}
	}
	return p.Report, err
}

func homeOf(out string, voter metadata.Voter) string {
	return filepath.Join(out, strconv.Itoa(int(voter.ID)))
}

// export writes meta.properties last. Kafka refuses a directory without it, so at no moment could both quorums start.
// It returns the directories that it has made, even with an error.
func (p *plan) export(dirs []string, out string) (made []string, _ error) {
	voters := p.Image.Voters()
	for _, voter := range voters {
		home := homeOf(out, voter)
		err := os.Mkdir(home, 0o700)
		if err == nil {
			made = append(made, home)
			err = p.writeLog(filepath.Join(home, logFolder))
		}
		if err != nil {
			return made, fmt.Errorf("%w; nothing has been changed", err)
		}
	}
	const again = "some of gokraft's directories may be retired already, so put that right and force the export"
	for _, dir := range dirs {
		if err := raftlog.Retire(dir); err != nil {
			return made, fmt.Errorf("%w; %s", err, again)
		}
	}
	for _, voter := range voters {
		// With another directory id than the log has, the node would not take itself for a voter.
		meta := identity{cluster: p.ClusterID, node: voter.ID, directory: voter.Directory}
		if err := writeFile(filepath.Join(homeOf(out, voter), metaFile), bytesOf(meta.text())); err != nil {
			return made, fmt.Errorf("%w; %s", err, again)
		}
	}
	if err := errors.Join(syncDirectory(out), syncDirectory(filepath.Join(out, ".."))); err != nil {
		return made, fmt.Errorf("%w; %s", err, again)
	}
	return made, nil
}

// writeLog leaves what one of Kafka's followers has after it was sent a checkpoint.
func (p *plan) writeLog(folder string) error {
	if err := os.Mkdir(folder, 0o700); err != nil {
		return err
	}
	d := directory{path: folder}
	return errors.Join(
		writeFile(d.checkpoint(endOf(p.Image)), p.metered("Writing "+folder, p.Image.WriteSnapshot)),
		writeFile(d.file(p.Image.NextOffset(), segmentSuffix), bytesOf(nil)),
		writeFile(filepath.Join(folder, quorumStateFile), bytesOf(quorumStateAt(p.epoch))),
	)
}

func bytesOf(data []byte) func(io.Writer) error {
	return func(w io.Writer) error {
		_, err := w.Write(data)
		return err
	}
}

// writeFile creates a file that survives a power cut. Only its owner may read it, since a checkpoint holds secrets.
func writeFile(path string, write func(io.Writer) error) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	buffered := bufio.NewWriter(file)
	return errors.Join(write(buffered), buffered.Flush(), file.Sync(), file.Close(), syncDirectory(filepath.Dir(path)))
}

func syncDirectory(path string) error {
	if runtime.GOOS == "windows" {
		return nil // Windows cannot flush a directory.
	}
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

func (p *plan) checkOut(out string) {
	entries, err := os.ReadDir(out)
	isContent := func(entry fs.DirEntry) bool { return entry.Name() != "lost+found" }
	switch {
	case out == "":
		p.refuse("there is nowhere to write: name a new or empty directory")
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		p.refuse("%w: name a new or empty directory to write into", err)
	case slices.ContainsFunc(entries, isContent):
		p.refuse("%s is not empty: name a new or empty directory to write into", out)
	}
}
