package load

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"os/exec"
	"strconv"

	"github.com/warren-mq/warren/hack/bench/light"
	"github.com/warren-mq/warren/hack/toolbox"
)

// Java is one publisher and one consumer on RabbitMQ's Java client, in a process of their own.
type Java struct {
	cmd      *exec.Cmd
	requests io.WriteCloser
	answers  *bufio.Scanner
	problems bytes.Buffer
}

// StartJava returns once messages flow. The process is killed when ctx ends.
func StartJava(ctx context.Context, endpoint light.Endpoint, layout *Layout, classPath string) (*Java, error) {
	j := &Java{cmd: exec.CommandContext(ctx, "java", "-cp", classPath, toolbox.Root("hack", "bench", "load", "Load.java"),
		layout.Queue(0), fmt.Sprint(layout.Sizes[0]), fmt.Sprint(layout.Persistent),
		fmt.Sprint(layout.Window), fmt.Sprint(layout.Prefetch), fmt.Sprint(layout.Lead))}
	j.cmd.Stderr = &j.problems
	var err error
	if j.requests, err = j.cmd.StdinPipe(); err != nil {
		return nil, err
	}
	answers, err := j.cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	j.answers = bufio.NewScanner(answers)
	if err := j.cmd.Start(); err != nil {
		return nil, err
	}
	// The URL holds a password, so it stays off the command line.
	if _, err := fmt.Fprintln(j.requests, endpoint.URL); err != nil || !j.answers.Scan() {
		return nil, fmt.Errorf("the Java client did not start: %w", j.Finish())
	}
	return j, nil
}

// PID identifies the process.
func (j *Java) PID() int { return j.cmd.Process.Pid }

// Delivered counts the deliveries so far, or is 0 if the process has failed, which Finish reports.
func (j *Java) Delivered() int64 {
	if _, err := fmt.Fprintln(j.requests); err != nil || !j.answers.Scan() {
		return 0
	}
	n, _ := strconv.ParseInt(j.answers.Text(), 10, 64)
	return n
}

// Finish stops publishing and fails unless everything arrived, in order.
func (j *Java) Finish() error {
	j.requests.Close()
	if err := j.cmd.Wait(); err != nil {
		return fmt.Errorf("%w: %s", err, j.problems.String())
	}
	return nil
}
