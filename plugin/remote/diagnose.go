package remote

import (
	"context"
	"errors"

	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/broker/control/client"
	"github.com/warren-mq/warren/broker/wire"
)

// addDiagnoses asks why queues are not draining. The first release has no such call, and its status goes without.
func (s *Session) addDiagnoses(ctx context.Context, status *Status, vhost string) (err error) {
	status.Diagnoses, err = client.Do(ctx, s.Client, control.Diagnose, control.DiagnoseRequest{VHost: vhost})
	if refusal, refused := errors.AsType[*control.Error](err); refused && refusal.Code == int(wire.NotFound) {
		return nil
	}
	return err
}
