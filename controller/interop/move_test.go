package interop

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/gokraft/gokraft/controller"
	"github.com/gokraft/gokraft/controller/interop/internal/kafka"
	"github.com/gokraft/gokraft/controller/kafkadir"
	"github.com/gokraft/gokraft/metadata"
)

var moveNewest = flag.Bool("move-newest", false, "have TestThereAndBack move a cluster of Kafka's newest release too")

// journey is a cluster that goes from Kafka's controllers to ours and back, while its brokers take a load.
type journey struct {
	*stock
	dynamic bool
	// java is Kafka's controllers: at first those that founded the cluster, and after the export the new ones.
	java map[metadata.NodeID]*kafka.Server
	// first is the voter whose place the import takes.
	first metadata.NodeID
	// before is the state when the load began.
	before *metadata.Image
}

func TestThereAndBack(t *testing.T) {
	t.Parallel()
	t.Run("a static quorum of the oldest release is killed", func(t *testing.T) {
		travel(t, &journey{stock: newStock(t, kafka.Oldest)}, (*journey).killJava)
	})
	t.Run("a dynamic quorum of the newest release has a lagging voter", func(t *testing.T) {
		if !*moveNewest {
			t.Skip("it runs on request, with -move-newest")
		}
		travel(t, &journey{stock: newStock(t, kafka.Newest), dynamic: true}, (*journey).stopJavaWithOneBehind)
	})
}

func travel(t *testing.T, j *journey, stopJava func(*journey, *testing.T)) {
	j.foundOnJava(t)
	numbers := startLoad(t, j.stock)
	numbers.awaitProgress(t)
	j.before = j.javaState(t)

	stage := func(name string, act func(*testing.T)) {
		if !t.Run(name, func(t *testing.T) {
			act(t)
			j.propagate(t)
			numbers.verify(t, j.stock)
			j.wantNoMetadataErrors(t)
		}) {
			t.FailNow() // the cluster is in no state for the rest
		}
	}
	stage("a dry run while Kafka's controllers run", j.importTooEarly)
	stage("the import", func(t *testing.T) {
		stopJava(j, t)
		numbers.awaitProgress(t) // records need no controller
		j.takeOver(t)
	})
	stage("the old controllers are started by mistake", j.reviveJava)
	stage("the other voters join", j.grow)
	stage("the export", j.handBack)
	j.wantUndisturbed(t, j.javaState(t))
	j.importCommand(t, "--dry-run").says("Nothing stands in the way")
}

// controllerSettings serves both kinds of controller. The session is long, so that only a fault fences a broker, and never a busy machine.
func (j *journey) controllerSettings() kafka.Settings {
	return withACLs().With(kafka.Settings{"broker.session.timeout.ms": fmt.Sprint(waitLimit.Milliseconds())})
}

func (j *journey) quorumSettings() kafka.Settings {
	if j.dynamic {
		return kafka.BootstrapServers(j.voterAddrs()...)
	}
	return kafka.Voters(j.voters)
}

func (j *journey) foundOnJava(t *testing.T) {
	j.first = 3001
	j.java = map[metadata.NodeID]*kafka.Server{}
	var initial []string
	for id, addr := range j.voters {
		j.java[id] = j.newJava(t, id)
		initial = append(initial, fmt.Sprintf("%d@%s:%s", id, addr, metadata.UUID{0: 1, 15: byte(id)}))
	}
	// So the import meets directories with checkpoints, and one without.
	for _, id := range []metadata.NodeID{3002, 3003} {
		j.java[id].Settings["metadata.log.max.record.bytes.between.snapshots"] = "2000"
	}
	var flags []string
	if j.dynamic {
		flags = []string{"--initial-controllers", strings.Join(initial, ",")}
	}
	for id, server := range j.java {
		must(t, server.Format(bounded(t), clusterID, flags...))
		j.startJava(t, id, server)
	}
	quorum := j.quorumSettings()
	j.addBrokers(t, map[metadata.NodeID]kafka.Settings{1: quorum, 2: quorum, 3: quorum})
	j.dialBrokers(t)
	j.propagate(t)

	acls, err := j.admin.CreateACLs(bounded(t), kadm.NewACLs().Allow("User:alice").Topics("alice").
		ResourcePatternType(kadm.ACLPatternLiteral).Operations(kadm.OpRead))
	must(t, err)
	must(t, acls[0].Err)
}

func (j *journey) newJava(t *testing.T, id metadata.NodeID) *kafka.Server {
	dir, err := os.MkdirTemp(j.dir, "java")
	must(t, err)
	return &kafka.Server{Jars: j.jars, Dir: dir, Settings: kafka.ControllerSettings(id, j.voters[id]).With(j.quorumSettings(), j.controllerSettings())}
}

func (j *journey) startJava(t *testing.T, id metadata.NodeID, server *kafka.Server) {
	must(t, server.Start(j.whole.Context()))
	killAtEnd(j.whole, fmt.Sprint("Kafka's controller ", id), server)
}

// javaState reads the directory of the active one among Kafka's running controllers.
func (j *journey) javaState(t *testing.T) *metadata.Image {
	image, err := kafkadir.ReadState(j.java[j.leaderByBroker(t)].DataDir())
	must(t, err)
	return image
}

func (j *journey) others() []metadata.NodeID {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(j.voters)), func(id metadata.NodeID) bool { return id == j.first })
}

// importCommand names the first voter by its log directory, and the others by the folder of their logs.
func (j *journey) importCommand(t *testing.T, flags ...string) printed {
	dirs := []string{j.java[j.first].DataDir()}
	for _, id := range j.others() {
		dirs = append(dirs, j.java[id].MetadataDir())
	}
	return j.importFrom(t, dirs, flags...)
}

func (j *journey) importFrom(t *testing.T, dirs []string, flags ...string) printed {
	j.addController(j.first, j.voters[j.first], j.controllerSettings())
	file, err := j.controllers[j.first].WriteSettings()
	must(t, err)
	return execute(t, j.program.Command(bounded(t), slices.Concat([]string{"import", file}, dirs, flags)...))
}

func (j *journey) importTooEarly(t *testing.T) {
	j.importCommand(t, "--dry-run").says("Brokers: 3", "is held by a running node", "Nothing stands in the way")
	j.importCommand(t, "--yes", "--force").failsWith(`\.lock is held by a running node`)
	if _, err := os.Stat(j.controllers[j.first].DataDir()); err == nil {
		t.Error("the new controller's directory has been created")
	}
	dir := j.java[j.leaderByBroker(t)].DataDir()
	execute(t, j.program.Command(bounded(t), "log", dir)).says("RegisterControllerRecord", `TopicRecord\{name="`+loadTopic)
	execute(t, j.program.Command(bounded(t), "check", dir)).says()
}

func (j *journey) killJava(*testing.T) {
	for _, server := range j.java {
		server.Kill()
	}
}

// stopJavaWithOneBehind has the import take the place of the voter that lags, whose directory is named first.
func (j *journey) stopJavaWithOneBehind(t *testing.T) {
	if j.leaderByBroker(t) == j.first {
		j.first = j.others()[0]
	}
	lagging := j.java[j.first]
	lagging.Kill()
	j.propagate(t)
	for _, id := range j.others() {
		must(t, j.java[id].Stop(bounded(t)))
	}
	behind, err := kafkadir.ReadState(lagging.DataDir())
	must(t, err)
	if _, has := behind.Topic(marker(j.markers)); has {
		t.Fatal("the voter does not lag")
	}
	j.importFrom(t, []string{lagging.DataDir()}, "--yes").failsWith("1 of the 3 voters, which is no majority")
}

func (j *journey) takeOver(t *testing.T) {
	untouched := j.javaFiles(t)
	t.Log(j.importCommand(t, "--yes").says("Cluster "+clusterID, "is now the only voter").text)
	if !maps.Equal(untouched, j.javaFiles(t)) {
		t.Error("the import has changed Kafka's files")
	}
	j.startController(t, j.first)
	j.dialQuorum(t, controller.ClientConfig{}, j.voters[j.first])
	j.settle(t)
	j.wantUndisturbed(t, j.image(t))
}

func (j *journey) grow(t *testing.T) {
	for _, id := range j.others() {
		j.addController(id, j.voters[id], j.controllerSettings())
		j.startController(t, id)
		j.addVoter(t, id, j.voters[id])
	}
	must(t, j.quorum.HandOver(bounded(t), j.others()[0]))
	j.settle(t)
}

func (j *journey) handBack(t *testing.T) {
	out := filepath.Join(t.TempDir(), "out")
	export := []string{"export", "--yes", out}
	for _, server := range j.controllers {
		export = append(export, server.DataDir())
	}
	execute(t, j.program.Command(bounded(t), export...)).failsWith("locked by a running node")
	for _, server := range j.controllers {
		must(t, server.Stop(bounded(t)))
	}
	t.Log(execute(t, j.program.Command(bounded(t), export...)).says("start them without formatting").text)

	file, err := j.controllers[j.first].WriteSettings()
	must(t, err)
	execute(t, j.program.Command(bounded(t), "serve", file)).failsWith("was retired")
	must(t, os.RemoveAll(j.controllers[j.first].DataDir()))

	for id := range j.voters {
		j.java[id] = j.newJava(t, id)
		must(t, os.Rename(filepath.Join(out, fmt.Sprint(id)), j.java[id].DataDir()))
		j.startJava(t, id, j.java[id])
	}
	j.propagate(t)
	for id, server := range j.java {
		eventually(t, fmt.Sprintf("Kafka's controller %d has the newest topic", id), func() error {
			return hasTopic(server, marker(j.markers))
		})
		for _, line := range metadataErrors.FindAllString(server.Output(), 5) {
			t.Errorf("Kafka's controller %d logged: %s", id, line)
		}
	}
}

func hasTopic(server *kafka.Server, name string) error {
	image, err := kafkadir.ReadState(server.DataDir())
	if err != nil {
		return err
	}
	if _, has := image.Topic(name); !has {
		return fmt.Errorf("its log ends at offset %d without %s", image.NextOffset(), name)
	}
	return nil
}

// wantUndisturbed demands that no broker has registered again or been fenced, and that nothing is lost.
func (j *journey) wantUndisturbed(t *testing.T, now *metadata.Image) {
	for was := range j.before.Brokers() {
		if is, _ := now.Broker(was.ID); is.Epoch != was.Epoch || !is.Active() {
			t.Errorf("a broker was %+v, and is %+v", was, is)
		}
	}
	for was := range j.before.Partitions() {
		if is, _ := now.Partition(was.Topic, was.ID); is.TopicID != was.TopicID || is.LeaderEpoch != was.LeaderEpoch {
			t.Errorf("a partition was %+v, and is %+v", was, is)
		}
	}
	for n := 1; n <= j.markers; n++ {
		if _, has := now.Topic(marker(n)); !has {
			t.Errorf("the topic %s is lost", marker(n))
		}
	}
	if minISR, _ := now.Config(metadata.TopicResource(loadTopic), "min.insync.replicas"); minISR != "2" {
		t.Errorf("the load's min.insync.replicas is %q", minISR)
	}
	if acls := maps.Collect(now.ACLs()); len(acls) != 1 {
		t.Errorf("the ACLs are %v", acls)
	}
	if was, is := j.before.Feature(metadata.MetadataVersion), now.Feature(metadata.MetadataVersion); is != was {
		t.Errorf("the level has gone from %d to %d", was, is)
	}
}

// javaFiles returns the time at which each file and folder of Kafka's controllers was last changed.
func (j *journey) javaFiles(t *testing.T) map[string]int64 {
	changed := map[string]int64{}
	for _, server := range j.java {
		must(t, filepath.Walk(server.DataDir(), func(path string, info os.FileInfo, err error) error {
			if err == nil {
				changed[path] = info.ModTime().UnixNano()
			}
			return err
		}))
	}
	return changed
}
