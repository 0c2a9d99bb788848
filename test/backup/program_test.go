//go:build minio

package backup_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/hack/toolbox"
	"github.com/warren-mq/warren/test/daemon"
	"github.com/warren-mq/warren/test/testbroker"
)

// Fixed keys, and the last variable, keep the library from looking for a cloud's metadata service.
// The secret ends in a newline, as that of a Secret often does.
var programEnvironment = []string{
	"WARREN_USERNAME=guest", "WARREN_PASSWORD=guest",
	"AWS_ACCESS_KEY_ID=backups", "AWS_SECRET_ACCESS_KEY=not-a-secret\n", "AWS_REGION=local", "AWS_EC2_METADATA_DISABLED=true",
}

var buildProgram = sync.OnceValues(func() (string, error) { return toolbox.Build(toolbox.Root("bin", "test"), "warren-backup") })

func program(tb testing.TB, args ...string) *exec.Cmd {
	path, err := buildProgram()
	must(tb, err)
	command := exec.CommandContext(tb.Context(), path, args...)
	command.Env = programEnvironment
	if emulator := os.Getenv(gcsEmulator); emulator != "" {
		// With the first, the library uses no credentials. The second keeps any search for a metadata service on this machine.
		command.Env = append([]string{gcsEmulator + "=" + emulator, "GCE_METADATA_HOST=" + emulator}, programEnvironment...)
	}
	return command
}

// outcome runs the program, checks its exit status, and decodes what it printed.
func outcome[T any](tb testing.TB, command *exec.Cmd, status int) (result T) {
	tb.Helper()
	var errOut bytes.Buffer
	command.Stderr = &errOut
	out, err := command.Output()
	if command.ProcessState.ExitCode() != status || json.Unmarshal(out, &result) != nil {
		tb.Fatalf("%q ends with %v, want status %d:\n%s%s", command.Args, err, status, out, &errOut)
	}
	return result
}

func startMinIO(t *testing.T) (url string) {
	path := toolbox.Path(t, "minio")
	dir, address := t.TempDir(), daemon.Loopback(daemon.FreePort())
	must(t, os.MkdirAll(dir+"/data/bucket", 0o750))
	minio := daemon.Daemon{
		Args: []string{path, "server", "--quiet", "--address", address, "--console-address", daemon.Loopback(daemon.FreePort()), "--certs-dir", dir, dir + "/data"},
		Env:  []string{"MINIO_ROOT_USER=backups", "MINIO_ROOT_PASSWORD=not-a-secret", "MINIO_UPDATE=off", "MINIO_BROWSER=off"},
		Log:  dir + "/log",
	}
	must(t, minio.Start())
	t.Cleanup(minio.Kill)
	must(t, minio.Await(t.Context(), answers("http://"+address+"/minio/health/cluster")))
	return "s3://bucket/some/folder?use_path_style=true&endpoint=http://" + address
}

const gcsEmulator = "STORAGE_EMULATOR_HOST"

func TestGoogleCloudStorage(t *testing.T) {
	dir, port := t.TempDir(), daemon.FreePort()
	address := daemon.Loopback(port)
	must(t, os.MkdirAll(dir+"/data/bucket", 0o750))
	emulator := daemon.Daemon{
		Args: []string{
			toolbox.Path(t, "fake-gcs-server"), "-scheme", "http", "-host", "127.0.0.1", "-port", strconv.Itoa(port),
			"-public-host", address, "-external-url", "http://" + address, "-backend", "memory", "-data", dir + "/data",
		},
		Env: []string{"GCE_METADATA_HOST=" + address},
		Log: dir + "/log",
	}
	must(t, emulator.Start())
	t.Cleanup(emulator.Kill)
	must(t, emulator.Await(t.Context(), answers("http://"+address+"/storage/v1/b/bucket")))
	t.Setenv(gcsEmulator, address)
	testRound(t, "gs://bucket/some/folder")
}

func answers(url string) func() error {
	return func() error {
		answer, err := http.Get(url)
		if err != nil {
			return err
		}
		defer answer.Body.Close()
		if answer.StatusCode != http.StatusOK {
			return errors.New(answer.Status)
		}
		return nil
	}
}

// stallAfter is a proxy that passes on only so many bytes of the answers, and then closes the channel.
func stallAfter(t *testing.T, target string, size int64) (address string, stalled <-chan struct{}) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	reached := make(chan struct{})
	var once atomic.Bool
	relay := func(client net.Conn) {
		defer client.Close()
		server, err := net.Dial("tcp", target)
		if err != nil {
			return
		}
		defer server.Close()
		go func() { _, _ = io.Copy(server, client) }()
		if n, _ := io.CopyN(client, server, size); n == size && !once.Swap(true) {
			close(reached)
			<-t.Context().Done()
		}
	}
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go relay(client)
		}
	}()
	return listener.Addr().String(), reached
}

func TestTheProgram(t *testing.T) {
	for name, location := range map[string]func(*testing.T) string{"folder": (*testing.T).TempDir, "S3": startMinIO} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			testRound(t, location(t))
		})
	}
}

func testRound(t *testing.T, location string) {
	type result = control.BackupResult
	p := testbroker.StartProcess(t)
	const messages = 160 // They fill a segment, which is uploaded in parts.
	publish(t, p.Channel(t), "orders", 0, messages, 1<<18)
	take := func(address string) *exec.Cmd {
		return program(t, "take", "--from", "http://"+address, "--to", location, "--keep", "1")
	}
	restored := testbroker.NewProcess(t)
	restore := func(flags ...string) *exec.Cmd {
		return program(t, append([]string{"restore", "--from", location, "--data-dir", restored.DataDir}, flags...)...)
	}

	address, stalled := stallAfter(t, p.HTTP, 20<<20)
	killed := take(address)
	must(t, killed.Start())
	ended := make(chan error, 1)
	go func() { ended <- killed.Wait() }()
	select {
	case <-stalled:
		must(t, killed.Process.Kill())
		<-ended
	case err := <-ended:
		t.Fatalf("the backup ended before it could be killed: %v", err)
	}
	unfinished := outcome[[]result](t, program(t, "list", "--from", location), 0)
	if refusal := outcome[result](t, restore(), control.BackupRefused); len(unfinished) != 1 || !strings.Contains(refusal.Error, unfinished[0].Name+" is unfinished") {
		t.Fatalf("the backups are %+v, and a restore says %+v", unfinished, refusal)
	}

	first := outcome[result](t, take(p.HTTP), 0)
	publish(t, p.Channel(t), "orders", messages, messages+1, 100)
	second := outcome[result](t, take(p.HTTP), 0)
	if first.Messages != messages || second.SentBytes > 10<<10 || second.Pruned != 1 || second.Warning != "" {
		t.Errorf("the first backup is %+v, and the second %+v", first, second)
	}
	outcome[result](t, program(t, "verify", "--from", location), 0)
	outcome[result](t, restore("--name", first.Name), control.BackupRefused)

	file := filepath.Join(t.TempDir(), "result")
	outcome[result](t, restore("--result-file", file), 0)
	if text, err := os.ReadFile(file); err != nil || !bytes.Contains(text, []byte(second.Name)) {
		t.Errorf("the result file holds %s (%v)", text, err)
	}
	outcome[result](t, restore(), control.BackupRefused)
	if again := outcome[result](t, restore("--if-empty"), 0); !again.Skipped {
		t.Errorf("a second restore is %+v", again)
	}
	restored.Restart(t)
	expectExactly(t, restored.Channel(t), "orders", 0, messages+1)

	outcome[result](t, take("user:password@"+p.HTTP), control.BackupMisused)
	p.Kill()
	outcome[result](t, take(p.HTTP), control.BackupFailed)
}
