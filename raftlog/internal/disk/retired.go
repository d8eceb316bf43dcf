package disk

import (
	"fmt"
	"os"
	"strings"
)

// retiredKey takes the place of formatKey in a retired directory. So every release refuses to open it, even one that knows nothing of retiring.
const retiredKey = "gokraft.retired.format.version"

// Retire keeps nodes from opening the directory, and leaves it readable. The caller holds the lock.
func (d Directory) Retire() error {
	meta, err := readProperties(d.path(metaFile))
	if err != nil {
		return err
	}
	var text strings.Builder
	for _, key := range meta.Keys() {
		fmt.Fprintf(&text, "%s=%s\n", strings.Replace(key, formatKey, retiredKey, 1), meta.GetString(key, ""))
	}
	return createAtomically(d.path(metaFile), func(temporary string) error { return os.WriteFile(temporary, []byte(text.String()), 0o600) })
}

func (d Directory) checkNotRetired() error {
	meta, err := readProperties(d.path(metaFile))
	if err != nil || meta.GetString(retiredKey, "") == "" {
		return err
	}
	return fmt.Errorf("%s was retired when its state was exported, and starting it could give the cluster a second history: use an empty directory; "+
		"or, only if no export of it was ever started, rename %s to %s in %s", d, retiredKey, formatKey, metaFile)
}
