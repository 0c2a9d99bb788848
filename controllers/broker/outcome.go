package broker

import (
	"errors"

	"github.com/warren-mq/warren/controllers/status"
)

// waiting is a wait that is expected to end soon.
func waiting(reason, format string, args ...any) error {
	return status.Waiting(reason, format, args...).After(busyPoll)
}

// stalled asks a person to act. The Broker goes on being watched meanwhile.
func stalled(reason, format string, args ...any) error {
	return status.Stalled(reason, format, args...).After(restPoll)
}

// gravest picks the error to report: a failure before a stall before a wait, and among equals the first.
func gravest(errs ...error) (worst error) {
	gravity := func(err error) int {
		var known *status.Error
		switch {
		case err == nil:
			return 0
		case !errors.As(err, &known):
			return 3
		case known.Stalled:
			return 2
		default:
			return 1
		}
	}
	for _, err := range errs {
		if gravity(err) > gravity(worst) {
			worst = err
		}
	}
	return worst
}
