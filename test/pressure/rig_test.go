//go:build pressure

package pressure

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/warren-mq/warren/test/daemon"
	"github.com/warren-mq/warren/test/testbroker"
)

// rig is a broker in a cgroup of its own, on a volume of its own. It is given no flag about either.
type rig struct {
	*testbroker.Process
	t *testing.T
	// amqps is the address for TLS clients, and trust their configuration.
	amqps string
	trust *tls.Config
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func run(t *testing.T, name string, args ...string) {
	t.Helper()
	if output, err := exec.Command(name, args...).CombinedOutput(); err != nil {
		t.Fatalf("%s: %v (this test needs root)\n%s", name, err, output)
	}
}

func startRig(t *testing.T, memoryMiB, volumeMiB int, vhosts ...string) *rig {
	image, volume := filepath.Join(t.TempDir(), "image"), t.TempDir()
	run(t, "mkfs.ext4", "-q", "-m", "0", "-b", "4096", image, strconv.Itoa(volumeMiB)+"M")
	run(t, "mount", "-o", "loop", image, volume)
	t.Cleanup(func() { run(t, "umount", volume) })

	cgroup, err := daemon.NewCgroup(memoryMiB)
	check(t, err)
	t.Cleanup(func() { check(t, cgroup.Remove()) })
	if cgroup.OmitsSockets() {
		limitWithSockets(t, cgroup, memoryMiB)
	}

	r := &rig{t: t, amqps: daemon.Loopback(daemon.FreePort())}
	pair := filepath.Join(t.TempDir(), "tls.pem")
	r.trust = selfSign(t, pair)
	r.Process = testbroker.NewProcess(t, "--data-dir", filepath.Join(volume, "data"),
		"--amqps-listen", r.amqps, "--tls-cert-file", pair, "--tls-key-file", pair)
	r.Args = cgroup.Wrap(r.Args)
	r.Restart(t)
	for _, vhost := range vhosts {
		check(t, r.call(http.MethodPut, "vhosts/"+vhost, ""))
	}
	return r
}

// limitWithSockets fails the test if a cgroup that counted sockets too would have killed the broker.
func limitWithSockets(t *testing.T, cgroup daemon.Cgroup, memoryMiB int) {
	check(t, cgroup.CountSockets())
	var sampler sync.WaitGroup
	t.Cleanup(sampler.Wait)
	sampler.Go(func() {
		var peak, itsSockets int64
		for tick := time.Tick(20 * time.Millisecond); t.Context().Err() == nil; <-tick {
			process, sockets, err := cgroup.InUse()
			if err != nil {
				t.Error(err)
				return
			}
			if process+sockets > peak {
				peak, itsSockets = process+sockets, sockets
			}
		}
		t.Logf("the broker and its sockets peaked at %d MiB, of which %d in sockets", peak>>20, itsSockets>>20)
		if peak>>20 >= int64(memoryMiB) {
			t.Error("that is over the limit")
		}
	})
}

// selfSign writes a certificate and its key to one file, and returns the configuration of a client that trusts it.
func selfSign(t *testing.T, path string) *tls.Config {
	public, private, err := ed25519.GenerateKey(nil)
	check(t, err)
	template := &x509.Certificate{DNSNames: []string{"warren"}, NotAfter: time.Now().Add(24 * time.Hour)}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	check(t, err)
	key, err := x509.MarshalPKCS8PrivateKey(private)
	check(t, err)
	text := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate})
	text = append(text, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})...)
	check(t, os.WriteFile(path, text, 0o600))
	config := &tls.Config{ServerName: "warren", RootCAs: x509.NewCertPool()}
	config.RootCAs.AppendCertsFromPEM(text)
	return config
}

// peakMiB is the most memory that the process has had.
func (r *rig) peakMiB() int {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", r.PID()))
	check(r.t, err)
	_, rest, found := strings.Cut(string(status), "VmHWM:")
	if !found {
		r.t.Fatal("the broker has been killed")
	}
	kib, err := strconv.Atoi(strings.Fields(rest)[0])
	check(r.t, err)
	return kib >> 10
}

// patience is how long anything may take before it counts as a hang.
const patience = time.Minute

// call makes a request of the HTTP API.
func (r *rig) call(method, path, body string) error {
	request, err := http.NewRequest(method, "http://guest:guest@"+r.HTTP+"/api/"+path, strings.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := (&http.Client{Timeout: patience}).Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode >= http.StatusBadRequest {
		reason, _ := io.ReadAll(response.Body)
		return fmt.Errorf("%s %s: %s: %s", method, path, response.Status, reason)
	}
	_, err = io.Copy(io.Discard, response.Body)
	return err
}
