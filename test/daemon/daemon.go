// Package daemon runs a server as a child process that can be killed, frozen
// and started again, and that does not outlive its parent. It needs Linux.
package daemon

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/warren-mq/warren/internal/chans"
)

// Daemon is a command that may be started more than once.
type Daemon struct {
	// Args is the program and its arguments.
	Args []string
	// Env is added to this process's environment.
	Env []string
	// Log is the file to which its output is appended.
	Log string
	// Started is when Start was last called.
	Started time.Time

	process *os.Process
	exited  chan struct{}
}

// Start runs the command in a process group of its own.
func (d *Daemon) Start() error {
	log, err := os.OpenFile(d.Log, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	cmd := exec.Command(d.Args[0], d.Args[1:]...)
	cmd.Env = append(os.Environ(), d.Env...)
	cmd.Stdout, cmd.Stderr = log, log
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
	d.Started = time.Now()
	if err := cmd.Start(); err != nil {
		return err
	}
	exited := make(chan struct{})
	d.process, d.exited = cmd.Process, exited
	go func() {
		defer close(exited)
		_ = cmd.Wait() // It is usually killed; Await reports an early end.
	}()
	return nil
}

// Await polls ready until it succeeds, the process ends or ctx does.
func (d *Daemon) Await(ctx context.Context, ready func() error) error {
	for began := time.Now(); ; {
		err := ready()
		if err == nil {
			return nil
		}
		select {
		case <-d.exited:
			return fmt.Errorf("%s ended before it was ready:\n%s", d.Args[0], d.Tail())
		case <-ctx.Done():
			return fmt.Errorf("%s is not ready: %w\n%s", d.Args[0], errors.Join(ctx.Err(), err), d.Tail())
		case <-time.After(time.Millisecond + time.Since(began)/100): // Start-up can be timed to 1%.
		}
	}
}

// PID identifies the process that was started last.
func (d *Daemon) PID() int { return d.process.Pid }

// Running says whether it has been started and has not ended.
func (d *Daemon) Running() bool {
	return d.process != nil && !chans.Closed(d.exited)
}

// Kill sends SIGKILL, if it is running, and waits for its end.
func (d *Daemon) Kill() {
	if d.Running() {
		d.signal(syscall.SIGKILL)
		<-d.exited
	}
}

// Freeze stops it with SIGSTOP, so that its sockets stay open and silent.
// It waits until every thread has stopped, which takes a while on a busy machine.
func (d *Daemon) Freeze() {
	d.signal(syscall.SIGSTOP)
	for err := error(unix.EINTR); d.Running() && errors.Is(err, unix.EINTR); {
		err = unix.Waitid(unix.P_PID, d.PID(), new(unix.Siginfo), unix.WSTOPPED|unix.WEXITED|unix.WNOWAIT, nil)
	}
}

// Thaw lets a frozen process go on.
func (d *Daemon) Thaw() { d.signal(syscall.SIGCONT) }

func (d *Daemon) signal(signal syscall.Signal) {
	if d.Running() {
		_ = syscall.Kill(-d.PID(), signal) // It fails only if the group has just ended.
	}
}

// Tail is the end of its output, for error messages.
func (d *Daemon) Tail() string {
	output, err := os.ReadFile(d.Log)
	if err != nil {
		return err.Error()
	}
	return string(output[max(0, len(output)-2048):])
}
