package kafkaconfig_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"
	"unicode/utf16"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/gokraft/gokraft/controller"
	"github.com/gokraft/gokraft/controller/broker"
	"github.com/gokraft/gokraft/controller/kafkaconfig"
	"github.com/gokraft/gokraft/raftlog"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func sample(t testing.TB, name string) string {
	text, err := os.ReadFile(filepath.Join("testdata", name+".properties"))
	must(t, err)
	return string(text)
}

func write(t testing.TB, text string) string {
	path := filepath.Join(t.TempDir(), "file")
	must(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

// edited applies lines to a sample: "key=value" sets a key, and "-key" removes it.
func edited(t *testing.T, name string, edits ...string) string {
	text := sample(t, name)
	for _, edit := range edits {
		key, _, _ := strings.Cut(strings.TrimPrefix(edit, "-"), "=")
		text = regexp.MustCompile(`(?m)^`+regexp.QuoteMeta(key)+`=.*\n`).ReplaceAllString(text, "")
		if edit[0] != '-' {
			text += edit + "\n"
		}
	}
	return write(t, text)
}

func load(t *testing.T, path string) *kafkaconfig.Server {
	t.Helper()
	server, err := kafkaconfig.LoadServer(path, kafkaconfig.Options{})
	must(t, err)
	return server
}

func same(t *testing.T, want, got any) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func wantError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got the error %v, want %q", err, want)
	}
}

func TestFilesShapedLikeKafkas(t *testing.T) {
	same(t, &kafkaconfig.Server{
		Controller: &controller.Config{
			NodeID: 1, Dir: filepath.Join("data", "controller"), Voters: map[int32]string{1: "localhost:9093"}, Listen: "localhost:9093",
			ListenerName: "CONTROLLER", Limits: controller.Limits{MaxRequestBytes: 100 << 20}, DefaultPartitions: 1,
		},
		Notes: kafkaconfig.Notes{Unused: []string{"log.retention.hours", "num.network.threads"}},
	}, load(t, "testdata/controller.properties"))

	same(t, &kafkaconfig.Server{
		Broker: &kafkaconfig.Broker{
			Controllers: []string{"localhost:9093"}, Listen: "localhost:9092", Server: broker.ServerConfig{AutoCreateTopics: true},
			Agent: broker.Config{ID: 2, Addr: "localhost:9092", Dir: filepath.Join("data", "broker")},
		},
		Notes: kafkaconfig.Notes{Unused: []string{"num.io.threads", "offsets.topic.replication.factor"}},
	}, load(t, "testdata/broker.properties"))

	limits := controller.Limits{MaxRequestBytes: 1e6, MaxBytesInFlight: 3e6, MaxConnections: 500, IdleTimeout: time.Minute}
	same(t, &kafkaconfig.Server{
		Controller: &controller.Config{
			Dir: filepath.Join("data", "a", "controller"), Voters: map[int32]string{0: "c0:9093", 1: "c1:9093", 2: "[::2]:9093"},
			Listen: ":9093", ListenerName: "QUORUM", Limits: limits,
			Raft:           raftlog.Tuning{ElectionTimeout: 700 * time.Millisecond, RequestTimeout: 1500 * time.Millisecond, SnapshotBytes: 4096},
			RequestTimeout: 20 * time.Second, SessionTimeout: 6 * time.Second, PreferredElectionInterval: time.Minute, UncleanElectionInterval: 30 * time.Second,
			BalanceGracePeriod: 2 * time.Minute,
			DefaultPartitions:  6, DefaultReplicationFactor: 3, MinISR: 2, UncleanElection: true, DisableTopicDeletion: true,
		},
		Broker: &kafkaconfig.Broker{
			Controllers: []string{"c0:9093", "c1:9093", "[::2]:9093"}, Listen: ":9092", Server: broker.ServerConfig{Limits: limits},
			Client: controller.ClientConfig{RequestTimeout: 20 * time.Second, ProbeTimeout: 1500 * time.Millisecond},
			Agent: broker.Config{
				Addr: "c0:9092", Rack: "Zürich 1", Dir: filepath.Join("data", "a"), MoreDirs: []string{filepath.Join("data", "b")},
				HeartbeatInterval: 500 * time.Millisecond, MaxReplicaLag: 10 * time.Second,
			},
		},
	}, load(t, "testdata/server.properties"))
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	text := sample(t, "server")
	want := load(t, "testdata/server.properties")
	replaced := func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(text) }
	_, settings, _ := strings.Cut(text, "\n\n")
	wide := "\xff\xfe"
	for _, unit := range utf16.Encode([]rune(text)) {
		wide += string([]byte{byte(unit), byte(unit >> 8)})
	}
	for name, variant := range map[string]string{
		"CRLF":                   replaced("\n", "\r\n"),
		"CR":                     replaced("\n", "\r"),
		"byte-order mark":        "\ufeff" + settings,
		"UTF-16":                 wide,
		"Latin-1":                replaced("ü", "\xfc"),
		"escapes":                replaced("ü", `\u00fc`, ":9", `\:9`),
		"colons":                 replaced("=", ": "),
		"spaces":                 replaced("=", " "),
		"padding":                replaced("=", " = ", "\n", " \t\n  "),
		"blanks in lists":        replaced(",", " , "),
		"trailing commas":        replaced("data/b", "data/b,"),
		"continued":              replaced("3,", "3,\\\n    "),
		"continued, CRLF":        replaced("3,", "3,\\\r\n    ", "\n", "\r\n"),
		"continued, blanks":      replaced("3,", "3, \\ \n    "),
		"letter case":            replaced("true", "TRUE", "false", "False", "broker,", "Broker, ", "QUORUM://", "quorum://"),
		"no last line break":     strings.TrimSpace(text),
		"a comment's backslash":  "! C:\\\n" + settings,
		"the same setting twice": text + "node.id=0\n",
	} {
		t.Run(name, func(t *testing.T) { same(t, want, load(t, write(t, variant))) })
	}
}

func TestBrokerID(t *testing.T) {
	for _, test := range []struct {
		edits        []string
		in4x4, in5x0 string
	}{
		{nil, "id 2", "id 2"},
		{[]string{"-node.id", "broker.id=7"}, "id 7 broker.id is deprecated", "node.id is not set"},
		{[]string{"broker.id=2"}, "id 2 broker.id is deprecated", "id 2"},
		{[]string{"broker.id=7"}, "node.id is 2 and broker.id is 7", "id 2"},
		{[]string{"-node.id"}, "node.id is not set", "node.id is not set"},
	} {
		for ignore, want := range map[bool]string{false: test.in4x4, true: test.in5x0} {
			server, err := kafkaconfig.LoadServer(edited(t, "broker", test.edits...), kafkaconfig.Options{IgnoreBrokerID: ignore})
			if !strings.HasPrefix(want, "id ") {
				wantError(t, err, want)
				continue
			}
			must(t, err)
			got, _, _ := strings.Cut(strings.TrimSpace(fmt.Sprint("id ", server.Broker.Agent.ID, " ", strings.Join(server.Warnings, ""))), ",")
			if got != want || len(server.Unused) != 2 {
				t.Errorf("%v, ignoring %v: got %q and the unused keys %v, want %q", test.edits, ignore, got, server.Unused, want)
			}
		}
	}
}

func TestWarnings(t *testing.T) {
	for want, edits := range map[string][]string{
		"min.insync.replica is not a key: did you mean min.insync.replicas?":       {"min.insync.replica=2"},
		"Broker_Rack is not a key: did you mean broker.rack?":                      {"Broker_Rack=a"},
		"num.io.threads is set more than once: the value on line 16 wins":          {"num.io.threads =9"},
		"the quotes around the value of broker.rack are a part of it: remove them": {`broker.rack="a"`},
		"process.roles has broker twice":                                           {"process.roles=broker,broker"},
		"the listener SSL is not opened: a role has one listener, here PLAINTEXT": {
			"listeners=PLAINTEXT://:9092,SSL://:9094", "ssl.keystore.location=other.jks",
		},
		"": {"log.retention.ms=1", "log.retention.minutes=1", "our.own.setting=1"},
	} {
		if got := strings.Join(load(t, edited(t, "broker", edits...)).Warnings, "\n"); got != want {
			t.Errorf("%v: got %q, want %q", edits, got, want)
		}
	}
}

func TestRefusals(t *testing.T) {
	for _, test := range []struct{ file, edits, want string }{
		{"broker", "-process.roles", "process.roles is not set"},
		{"broker", "process.roles=worker", `process.roles has "worker"`},
		{"broker", "-node.id;nodeid=2", "did you mean node.id?"},
		{"broker", "node.id=-1", "from 0 to"},
		{"broker", "node.id=2 # two", "give a comment a line of its own"},
		{"broker", "-controller.quorum.bootstrap.servers", "neither controller.quorum.voters nor"},
		{"broker", "controller.quorum.bootstrap.servers=1@c1:9093", "write host:port"},
		{"broker", "controller.quorum.voters=2@c1:9093", "give the broker an id of its own"},
		{"broker", "controller.quorum.auto.join.enable=true", "is for controllers"},
		{"broker", "-controller.listener.names", "controller.listener.names is not set"},
		{"broker", "listeners=PLAINTEXT://:9092,CONTROLLER://:9093", "which is the controllers'"},
		{"broker", "listeners=localhost:9092", "write NAME://host:port"},
		{"broker", "listener.security.protocol.map=PLAINTEXT:PLAINTEXT", "lacks the listener CONTROLLER"},
		{"broker", "-listener.security.protocol.map;listeners=PLAINTEXT://:9092,SSL://:9094", "lacks the listener CONTROLLER"},
		{"broker", "inter.broker.listener.name=SSL", "the broker's listener is SSL"},
		{"broker", "advertised.listeners=PLAINTEXT://0.0.0.0:9092", "nobody can dial"},
		{"broker", "-advertised.listeners;listeners=PLAINTEXT://0.0.0.0:9092", "add it to advertised.listeners"},
		{"broker", "advertised.listeners=PLAINTEXT://b:1,SSL://b:2", "advertised.listeners has SSL"},
		{"broker", "log.dirs=a,a/", "has a twice"},
		{"broker", "auto.create.topics.enable=yes", "use true or false"},
		{"broker", "queued.max.request.bytes=5000", "use at least socket.request.max.bytes"},
		{"broker", "config.providers=env;broker.rack=${env:RACK}", "give the value itself"},
		{"broker", `log.dirs=C:\users`, "line 15: it is not key=value"},
		{"broker", "a\x00=\x001\x00", "save it as UTF-8"}, // UTF-16 without a mark
		{"broker", "=1", "line 16: a value has no key"},
		{"controller", "controller.quorum.voters=1@c1:9093,1@c2:9093", "the id 1 twice"},
		{"controller", "controller.quorum.voters=1@c1:9093,2@c1:9093", "both have the address"},
		{"controller", "controller.quorum.voters=c1:9093", "write id@host:port"},
		{"controller", "-listeners", "controller.listener.names has CONTROLLER, and listeners does not"},
		{"controller", "listeners=CONTROLLER://:9093,PLAINTEXT://:9092", "only a controller has no other"},
		{"controller", "broker.session.timeout.ms=9s", "use a whole number"},
		{"controller", "super.user=User:admin", "security may depend on it: did you mean super.users?"},
		{"controller", "ssl.made.up=1", "security may depend on it"},
		{"controller", "listener.name.CONTROLLER.ssl.client.auth=required", "in lower case"},
		{"controller", "authorizer.class.name=com.example.Authorizer", "use org.apache.kafka.metadata.authorizer.StandardAuthorizer"},
		{"controller", "principal.builder.class=com.example.Builder", "cannot honour"},
		{"controller", "create.topic.policy.class.name=com.example.Policy", "cannot honour"},
	} {
		_, err := kafkaconfig.LoadServer(edited(t, test.file, strings.Split(test.edits, ";")...), kafkaconfig.Options{})
		wantError(t, err, test.want)
	}
}

func TestAListenerWithoutAHostIsOnLoopbackUnlessAdvertisedElsewhere(t *testing.T) {
	same(t, "localhost:9092", load(t, edited(t, "broker", "-listeners", "-advertised.listeners")).Broker.Listen)
	same(t, "localhost:9093", load(t, edited(t, "controller", "-advertised.listeners")).Controller.Listen)
	same(t, ":9093", load(t, edited(t, "controller", "controller.quorum.voters=1@c1:9093")).Controller.Listen)
}

func TestTheDirectoryKnowsItsClusterAndNode(t *testing.T) {
	dir := t.TempDir()
	with := func(name, clusterID string, overrides ...string) (*kafkaconfig.Server, error) {
		options := kafkaconfig.Options{ClusterID: clusterID, Overrides: map[string]string{"log.dirs": dir}}
		for _, override := range overrides {
			key, value, _ := strings.Cut(override, "=")
			options.Overrides[key] = value
		}
		return kafkaconfig.LoadServer("testdata/"+name+".properties", options)
	}
	node, err := controller.Open(controller.Config{NodeID: 1, ClusterID: "orders", Dir: dir})
	must(t, err)
	must(t, node.Close())
	server, err := with("controller", "")
	must(t, err)
	same(t, "orders", server.Controller.ClusterID)
	_, err = with("controller", "other")
	wantError(t, err, `belongs to cluster "orders", not "other"`)
	_, err = with("controller", "", "node.id=5")
	wantError(t, err, "belongs to node 1, but node.id is 5")
	_, err = with("server", "", "node.id=1")
	wantError(t, err, "a broker cannot share it")
	must(t, os.Mkdir(filepath.Join(dir, "__cluster_metadata-0"), 0o700))
	_, err = with("controller", "")
	wantError(t, err, "the metadata log of Apache Kafka")
}

func FuzzLoadServer(f *testing.F) {
	for _, name := range []string{"broker", "controller", "server"} {
		f.Add(sample(f, name))
	}
	f.Add(sample(f, "controller") + sasl)
	path := write(f, "")
	f.Fuzz(func(t *testing.T, text string) {
		if strings.Contains(text, "location") || strings.Contains(text, `\u`) {
			t.Skip("it might name a file to read")
		}
		must(t, os.WriteFile(path, []byte(text), 0o600))
		dir := filepath.Dir(path)
		server, err := kafkaconfig.LoadServer(path, kafkaconfig.Options{ClusterID: "test", Overrides: map[string]string{"log.dirs": dir, "metadata.log.dir": dir}})
		if err == nil && server.Controller == nil && server.Broker == nil {
			t.Error("a file without a role was accepted")
		} else if err == nil && server.Controller != nil {
			must(t, server.Controller.Validate())
		}
	})
}

func TestAControllerThatIsNoListedVoterCanOnlyJoin(t *testing.T) {
	for _, edit := range []string{"controller.quorum.voters=2@c2:9093", "controller.quorum.bootstrap.servers=localhost:9093,c2:9093"} {
		server := load(t, edited(t, "controller", edit, "controller.quorum.auto.join.enable=true"))
		if c := server.Controller; len(c.Bootstrap) == 0 || c.Advertise != "localhost:9093" || !server.AutoJoin || !strings.Contains(fmt.Sprint(server.Warnings), "can only join") {
			t.Errorf("%s: got %+v, and %v", edit, c, server.Warnings)
		}
	}
}

func TestBootstrapServersLetANodeFoundOnlyIfTheyNameNoOther(t *testing.T) {
	for _, test := range []struct {
		own, servers string
		founds       bool
	}{
		{"localhost", "127.0.0.1:9093", true},
		{"127.0.0.1", "localhost:9093,127.0.0.1:9093", true},
		{"[::1]", "localhost:9093", true},
		{"127.0.0.2", "127.0.0.2:9093", true},
		{"127.0.0.1", "127.0.0.1:9093,127.0.0.2:9093,127.0.0.3:9093", false},
		{"127.0.0.2", "127.0.0.1:9093", false},
		{"127.0.0.2", "localhost:9093", false},
		{"[::1]", "localhost:9093,[::1]:9093", false},
		{"localhost", "127.0.0.1:9093,[::1]:9093", false},
	} {
		server := load(t, edited(t, "controller",
			"advertised.listeners=CONTROLLER://"+test.own+":9093", "controller.quorum.bootstrap.servers="+test.servers))
		if founds := len(server.Controller.Bootstrap) == 0; founds != test.founds {
			t.Errorf("%+v: it founds a quorum: %v", test, founds)
		}
	}
}

func TestTheBoundsOfGroupConfigsComeFromTheControllersFile(t *testing.T) {
	const key = "group.consumer.min.session.timeout.ms"
	same(t, map[string]string{key: "6000"}, load(t, edited(t, "controller", key+"=6000")).Controller.GroupSettings)
	_, err := kafkaconfig.LoadServer(edited(t, "controller", key+"=6s"), kafkaconfig.Options{})
	wantError(t, err, key+` cannot be "6s"`)
}
