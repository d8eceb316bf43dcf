package controller_test

import (
	"os/exec"
	"regexp"
	"testing"
)

func TestAServiceCompilesInNothingOfTheTestKit(t *testing.T) {
	// The simulated brokers use package kgo, a whole Kafka client, for its codecs.
	ofTheKit := regexp.MustCompile(`(?m)^.*/(controllertest|simbroker|simnet|kgo)(/.*)?$`)
	compiledIn := func(packages ...string) []string {
		list, err := exec.CommandContext(t.Context(), "go", append([]string{"list", "-deps"}, packages...)...).CombinedOutput()
		if err != nil {
			t.Fatalf("go list: %v\n%s", err, list)
		}
		return ofTheKit.FindAllString(string(list), -1)
	}
	if found := compiledIn(".", "./broker", "./kafkaconfig"); len(found) > 0 {
		t.Errorf("a service that embeds a quorum would compile these in: %q", found)
	}
	if len(compiledIn("./controllertest")) == 0 {
		t.Error("the pattern no longer matches the kit's packages")
	}
}
