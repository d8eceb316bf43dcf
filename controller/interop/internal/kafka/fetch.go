package kafka

import (
	"context"
	"crypto/sha256"
	_ "embed"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"
)

// Release is a version of Kafka's, as Maven names it.
type Release string

// The two ends of the range of releases that gokraft works with.
const (
	Oldest Release = "3.9.1"
	Newest Release = "4.4.0"
)

// logsWithLog4j1 is true before Kafka 4.0, which changed to Log4j 2.
func (r Release) logsWithLog4j1() bool { return strings.HasPrefix(string(r), "3.") }

//go:embed pom.xml
var pomTemplate string

func (r Release) pom() []byte {
	group, artifact, version := "org.apache.logging.log4j", "log4j-slf4j-impl", "2.25.5"
	if r.logsWithLog4j1() {
		group, artifact, version = "org.slf4j", "slf4j-reload4j", "1.7.36"
	}
	return []byte(strings.NewReplacer(
		"KAFKA_VERSION", string(r),
		"LOGGER_GROUP", group,
		"LOGGER_ARTIFACT", artifact,
		"LOGGER_VERSION", version,
	).Replace(pomTemplate))
}

// Fetch asks Maven for a release, unless it has done so before and the jars are still there.
func Fetch(ctx context.Context, release Release) (Jars, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return Jars{}, err
	}
	pom := release.pom()
	dir := filepath.Join(cache, "gokraft", fmt.Sprintf("kafka-%s-%.6x", release, sha256.Sum256(pom)))
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return Jars{}, err
	}
	// One lock serves all releases, since they share Maven's repository, which has no lock of its own.
	lock := flock.New(filepath.Join(filepath.Dir(dir), "maven.lock"))
	if _, err := lock.TryLockContext(ctx, 100*time.Millisecond); err != nil {
		return Jars{}, fmt.Errorf("waiting for another fetch of Kafka: %w", err)
	}
	defer lock.Close()

	list := filepath.Join(dir, "classpath")
	missing := func(jar string) bool { _, err := os.Stat(jar); return err != nil }
	known, _ := os.ReadFile(list)
	if len(known) > 0 && !slices.ContainsFunc(filepath.SplitList(string(known)), missing) {
		return Jars{release, string(known)}, nil
	}
	if err := os.WriteFile(filepath.Join(dir, "pom.xml"), pom, 0o600); err != nil {
		return Jars{}, err
	}
	maven := exec.CommandContext(ctx, "mvn", "--quiet", "--batch-mode", "dependency:build-classpath", "-Dmdep.outputFile="+list)
	maven.Dir = dir
	if output, err := maven.CombinedOutput(); err != nil {
		return Jars{}, fmt.Errorf("fetching Kafka %s with Maven: %w\n%s", release, err, output)
	}
	known, err = os.ReadFile(list)
	return Jars{release, strings.TrimSpace(string(known))}, err
}
