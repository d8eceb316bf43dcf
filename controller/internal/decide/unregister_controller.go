// UnregisterController removes the registration of one of Kafka's controllers. Ours never register, so the only ones
// are those that came with an import. Kafka's controllers, should they get the cluster back, ask each of them before an upgrade.
//
// The checks, in order:
//  1. It is not the active controller (INVALID_REQUEST).
//  2. The cluster's metadata.version has the record (UNSUPPORTED_VERSION).
//  3. The controller is registered (CONTROLLER_ID_NOT_REGISTERED).

package decide

import (
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/gokraft/gokraft/controller/internal/decide/configs"
	"github.com/gokraft/gokraft/controller/internal/protocol"
	"github.com/gokraft/gokraft/metadata"
)

func (d *draft) unregisterController(req *kmsg.UnregisterControllerRequest) (*kmsg.UnregisterControllerResponse, error) {
	switch id := req.ControllerID; {
	case id == d.Settings.NodeID:
		return nil, protocol.Errorf(kerr.InvalidRequest, "controller %d is the active one: hand the leadership over first", id)
	case d.level() < configs.LevelOfUnregisterController:
		return nil, d.errNeedsLevel(kerr.UnsupportedVersion, "unregistering a controller", configs.LevelOfUnregisterController)
	case !d.Image.ControllerRegistered(id):
		return nil, protocol.Errorf(kerr.ControllerIDNotRegistered, "controller %d is not registered; only Kafka's own controllers ever are", id)
	}
	d.Cause = fmt.Sprintf("controller %d unregistered", req.ControllerID)
	d.add(&metadata.UnregisterControllerRecord{Controller: req.ControllerID})
	return kmsg.NewPtrUnregisterControllerResponse(), nil
}
