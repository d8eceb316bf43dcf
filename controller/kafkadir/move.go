// This file has what an import and an export share: first a plan, which changes nothing, then the caller's consent.

package kafkadir

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net"
	"slices"
	"time"

	"github.com/gokraft/gokraft/controller"
	"github.com/gokraft/gokraft/controller/internal/decide/configs"
	"github.com/gokraft/gokraft/metadata"
)

// Options is for [Import] and [Export]. The zero value makes every check, and asks nobody.
type Options struct {
	// Confirm is shown the report once nothing stands in the way. Unless it returns true nothing is changed,
	// and the error is [controller.ErrDeclined].
	Confirm func(Report) bool
	// Force goes on although the directories may lack committed records, as when they are of no majority
	// of the voters. A broker that has such a record halts.
	Force bool
	// DryRun only reports. For an import, Kafka's controllers may still be running.
	DryRun bool
	// Progress, unless it is nil, is called at the start of each task and then very often, by the goroutine of the move.
	Progress func(Progress)
	// Dial is used to make sure that nothing listens at the controllers' addresses any more. The default is TCP.
	Dial func(ctx context.Context, network, addr string) (net.Conn, error)
}

// Report says what a move starts from. A move that is refused for what it found returns it too.
// The wording of its sentences may change.
type Report struct {
	ClusterID string
	// Image is the state that is handed over. It is nil if the directories could not be read.
	Image *metadata.Image
	// Found describes the directories and that state.
	Found []string
	// Warnings say what will not work after the move, or not as before.
	Warnings []string
}

// plan is a report, and all that stands in the way.
type plan struct {
	Report
	options  Options
	refusals []error
	// replicas are the logs that were read, and chosen the furthest of them, which ends in the report's image.
	replicas []replica
	chosen   replica
	// epoch is the one after which the new controllers begin.
	epoch metadata.QuorumEpoch
	// addrs are where no controller may listen any more, and watched is the listings of directories that must not change.
	addrs   []string
	watched map[string]string
}

func newPlan(options Options) *plan { return &plan{options: options, watched: map[string]string{}} }

func (p *plan) found(format string, args ...any) {
	p.Found = append(p.Found, fmt.Sprintf(format, args...))
}

func (p *plan) warn(format string, args ...any) {
	p.Warnings = append(p.Warnings, fmt.Sprintf(format, args...))
}

func (p *plan) refuse(format string, args ...any) {
	p.refusals = append(p.refusals, fmt.Errorf(format, args...))
}

// risk notes a reason why the chosen log may lack committed records.
func (p *plan) risk(reason, remedy string) {
	const harm = "may lack committed records, and a broker that has one of them halts"
	if p.options.Force {
		p.warn("This is forced, although %s. The log %s.", reason, harm)
	} else {
		p.refuse("%s, so the log %s: %s, or else force it", reason, harm, remedy)
	}
}

func (p *plan) describeState() {
	image := p.Image
	p.found("The furthest log is in %s. Its last record is from %s; no controller may have run since.", p.chosen.path, image.Time().UTC().Format(time.RFC3339))
	level := image.Feature(metadata.MetadataVersion)
	p.found("Cluster %s has %s %d (%s). Brokers: %d. Topics: %d. Partitions: %d.", p.ClusterID, metadata.MetadataVersion, level,
		configs.LevelName(level), len(slices.Collect(image.Brokers())), image.TopicCount(), image.PartitionCount())
}

// epochMargin is how far the epoch jumps in a move. Brokers follow the greatest epoch that they have heard of, so they
// pass over old controllers that start again. One of those that runs alone may stand for election about once a
// second, and would need some months to catch up. Kafka's 31 bits have room for about 200 moves.
const epochMargin = 10_000_000

// chooseEpoch also adds the state's age in seconds. So a second move from the same directories does not use the first one's epochs again.
func (p *plan) chooseEpoch(known metadata.QuorumEpoch) {
	age := max(time.Since(p.Image.Time()), 0)
	epoch := int64(known) + epochMargin + int64(age/time.Second)
	if epoch > math.MaxInt32-epochMargin {
		p.refuse("the epoch would go from %d to %d, too near the end of Kafka's 31 bits: check this machine's clock, since the jump grows with the state's age", known, epoch)
		return
	}
	p.epoch = metadata.QuorumEpoch(epoch)
	p.found("Epochs will go on from %d. No broker is fenced, and no partition changes.", p.epoch)
}

// agree returns no error if nothing stands in the way and, unless this is a dry run, the caller has confirmed the plan.
func (p *plan) agree(ctx context.Context) error {
	if !p.options.DryRun {
		for _, addr := range p.listening(ctx) {
			p.risk("something still listens at the controller's address "+addr,
				"stop every controller, Kafka's and gokraft's, before you copy any directory")
		}
	}
	if err := errors.Join(append(p.refusals, context.Cause(ctx))...); err != nil || p.options.DryRun {
		return err
	}
	if p.options.Confirm != nil && !p.options.Confirm(p.Report) {
		return controller.ErrDeclined
	}
	return p.checkStillStopped(ctx)
}

// addrsOf returns where voters listen.
func addrsOf(voters []metadata.Voter) (addrs []string) {
	for _, voter := range voters {
		for _, e := range voter.Endpoints {
			addrs = append(addrs, metadata.Endpoint{Host: e.Host, Port: e.Port}.Addr())
		}
	}
	return addrs
}

// recordsOf returns the records of one type that make up an image.
func recordsOf[R metadata.Record](image *metadata.Image) (records []R) {
	for record := range image.Records() {
		if r, ok := record.(R); ok {
			records = append(records, r)
		}
	}
	return records
}

// some names the first few, and counts the rest.
func some(names []string) string {
	const shown = 3
	if len(names) > shown {
		return fmt.Sprintf("%q and %d more", names[:shown], len(names)-shown)
	}
	return fmt.Sprintf("%q", names)
}
