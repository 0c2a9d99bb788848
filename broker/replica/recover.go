package replica

import (
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/warren-mq/warren/broker/store"
	"github.com/warren-mq/warren/broker/store/disk"
)

const (
	// requestFile asks the node that holds a folder to recover it. It holds the
	// time at which it lapses, so that one that is left behind can do no harm.
	requestFile    = "recover.request"
	requestTimeout = 10 * time.Second
)

// Recover makes a member's folder a new group of one, with all that it holds.
// The old group's other members are refused from then on. A node that is
// running does this itself, unless it can reach a majority.
func Recover(dir disk.Dir) (err error) {
	if err := store.Expect(dir); err != nil {
		return err
	}
	s, err := store.Open(dir, store.Options{})
	if errors.Is(err, disk.ErrLocked) {
		return requestRecovery(dir)
	} else if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.Close()) }()
	return restartGroup(s, dir, "") // The node records its address when it starts.
}

func restartGroup(s *store.Store, dir disk.Dir, address string) error {
	if last, err := s.LastIndex(); err != nil {
		return err
	} else if last == 0 {
		return fmt.Errorf("%s holds no data to recover", dir.Path(""))
	}
	return initGroup(s, address, nil)
}

func requestRecovery(dir disk.Dir) error {
	deadline := time.Now().Add(requestTimeout)
	file, err := dir.Create(requestFile)
	if err != nil {
		return err
	}
	_, err = file.WriteAt([]byte(deadline.Format(time.RFC3339)), 0)
	if err := errors.Join(err, file.Close()); err != nil {
		return err
	}
	// The node removes the request when it is done.
	for ; time.Now().Before(deadline); time.Sleep(minJoinPause) {
		if _, err := readRequest(dir); err != nil {
			return nil
		}
	}
	return errors.Join(errors.New("the running node did not take the request: it can reach a majority, or holds no data"), dir.Remove(requestFile))
}

func readRequest(dir disk.Dir) (deadline time.Time, err error) {
	file, err := dir.Open(requestFile)
	if err != nil {
		return deadline, err
	}
	defer file.Close()
	text, _ := io.ReadAll(io.NewSectionReader(file, 0, 64))
	deadline, _ = time.Parse(time.RFC3339, string(text)) // One that cannot be read has lapsed.
	return deadline, nil
}

func recoveryRequested(dir disk.Dir) bool {
	deadline, _ := readRequest(dir)
	return time.Now().Before(deadline)
}

func (r *Replica) recoverNow() error {
	r.identityMu.Lock()
	defer r.identityMu.Unlock()
	if r.store.Applied() == 0 {
		return nil // It is a new member that never received the state.
	}
	r.config.Logger.Warn("recovering as a new group of one, as requested")
	r.member.Load().stop()
	if err := restartGroup(r.store, r.config.Dir, r.config.Address); err != nil {
		return err
	}
	_ = r.config.Dir.Remove(requestFile) // The command may have given up, and removed it.
	return r.resume()
}
