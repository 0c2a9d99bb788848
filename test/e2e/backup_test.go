//go:build e2e

package e2e

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
	"k8s.io/client-go/util/cert"

	"github.com/warren-mq/warren/hack/toolbox"
	"github.com/warren-mq/warren/test/daemon"
	"github.com/warren-mq/warren/test/poll"
)

// objectStore is a MinIO on the node, with a certificate of its own.
type objectStore struct{ url, certFile string }

const accessKey, secretKey = "warren", "only-for-tests"

func startObjectStore(t *testing.T) objectStore {
	dir := t.TempDir()
	ip := mustRun(t, "kubectl", "get", "node/node", `--output=jsonpath={.status.addresses[?(@.type=="InternalIP")].address}`)
	address := net.JoinHostPort(ip, strconv.Itoa(daemon.FreePort()))
	store := objectStore{
		url:      "s3://backups/shop?region=us-east-1&use_path_style=true&endpoint=https://" + address,
		certFile: filepath.Join(dir, "public.crt"),
	}
	certificate, key, err := cert.GenerateSelfSignedCertKey(ip, nil, nil)
	must(t, err)
	must(t, os.WriteFile(store.certFile, certificate, 0o600))
	must(t, os.WriteFile(filepath.Join(dir, "private.key"), key, 0o600))
	must(t, os.MkdirAll(filepath.Join(dir, "data", "backups"), 0o700))
	server := daemon.Daemon{
		Args: []string{toolbox.Path(t, "minio"), "server", "--address", address, "--certs-dir", dir, filepath.Join(dir, "data")},
		Env:  []string{"MINIO_ROOT_USER=" + accessKey, "MINIO_ROOT_PASSWORD=" + secretKey, "MINIO_UPDATE=off", "MINIO_BROWSER=off", "HOME=" + dir},
		Log:  filepath.Join(dir, "log"),
	}
	must(t, server.Start())
	t.Cleanup(server.Kill)
	must(t, server.Await(t.Context(), func() error { return daemon.Listening(address) }))
	return store
}

// giveKeys writes the Secret "bucket". With fixed keys, no library looks for a cloud's metadata service.
func (s objectStore) giveKeys(ns *namespace, secret string) {
	ns.t.Helper()
	ns.apply(ns.kubectl("create", "secret", "generic", "bucket", "--dry-run=client", "--output=yaml", "--from-file=ca.crt="+s.certFile,
		"--from-literal=AWS_ACCESS_KEY_ID="+accessKey, "--from-literal=AWS_SECRET_ACCESS_KEY="+secret, "--from-literal=AWS_EC2_METADATA_DISABLED=true"))
}

// publishOn sends the numbers from first up, one at a time, until it is stopped or one fails. All below confirmed have been confirmed.
func publishOn(t *testing.T, channel *amqp.Channel, first int64) (confirmed *atomic.Int64, stop func()) {
	confirmed = new(atomic.Int64)
	confirmed.Store(first)
	ctx, cancel := context.WithTimeout(t.Context(), 2*patience)
	var publishing sync.WaitGroup
	publishing.Go(func() {
		for ticks := time.Tick(10 * time.Millisecond); ctx.Err() == nil; <-ticks {
			message := amqp.Publishing{DeliveryMode: amqp.Persistent, Body: strconv.AppendInt(nil, confirmed.Load(), 10)}
			confirm, err := channel.PublishWithDeferredConfirm("shop", "order.created", true, false, message)
			if err != nil || !confirm.Wait() {
				t.Logf("publishing ends, as message %s was not confirmed (%v)", message.Body, err)
				return
			}
			confirmed.Add(1)
		}
	})
	stop = func() { cancel(); publishing.Wait() }
	t.Cleanup(stop)
	return confirmed, stop
}

const billingAccounts = `
---
{apiVersion: messaging.warren.dev/v1alpha1, kind: VirtualHost, metadata: {name: billing}, spec: {brokerRef: {name: main}}}
---
{apiVersion: messaging.warren.dev/v1alpha1, kind: User, metadata: {name: billing}, spec: {brokerRef: {name: main}, permissions: [{vhost: billing, read: .*}]}}
`

func TestABackupUnderTrafficRestoresABrokerOfAnotherSizeNameAndNamespace(t *testing.T) {
	if !local {
		t.Skip("the object store runs on the local cluster's node")
	}
	t.Parallel()
	const (
		small             = "{requests: {cpu: 10m, memory: 64Mi}}"
		backlog, consumed = 2000, 500
	)
	resources := []string{"exchange/shop", "queue/orders", "bindings.messaging.warren.dev/orders", "virtualhost/billing", "wuser/billing"}
	old, fresh := newNamespace(t), newNamespace(t)
	old.applyBroker("replicas: 3, storage: {deletionPolicy: Delete}")
	old.apply(shopTopology + billingAccounts)
	store := startObjectStore(t)
	store.giveKeys(old, secretKey)
	old.awaitReady(append(resources, "broker/main")...)
	publish(t, old.channel("main"), "shop", "order.created", backlog)
	taker := old.channel("main")
	consume(t, taker, "orders", consumed)
	must(t, taker.Close())
	confirmed, stopPublishing := publishOn(t, old.channel("main"), backlog)

	t.Log("Kubernetes starts a backup at the next minute")
	before := confirmed.Load()
	old.applyBroker(fmt.Sprintf("replicas: 3, storage: {deletionPolicy: Delete}, backup: {url: '%s', secretName: bucket, schedule: '* * * * *', pod: {resources: %s}}", store.url, small))
	poll.Within(t, patience, func() error {
		sofar := confirmed.Load()
		if old.kubectl("get", "jobs", "--output=name") != "" {
			return nil
		}
		before = sofar
		return errors.New("there is no Job")
	})
	old.await("broker/main", `{.status.conditions[?(@.type=="BackedUp")].reason}`, "BackupSucceeded")
	name := old.get("broker/main", "{.status.backup.lastSuccess.name}")
	old.warren("status", 0, "BackupSucceeded")
	stopPublishing()
	old.kubectl("delete", "broker/main")

	t.Log("a wrong key shows in the status, and the right one is tried at once")
	store.giveKeys(fresh, "wrong-key")
	fresh.apply(fmt.Sprintf(`{apiVersion: messaging.warren.dev/v1alpha1, kind: Broker, metadata: {name: copy},
  spec: {resources: %s, restoreFrom: {url: '%s', secretName: bucket, name: '%s', pod: {resources: %[1]s}}}}`, small, store.url, name))
	fresh.apply(strings.ReplaceAll(shopTopology+billingAccounts, "{name: main}", "{name: copy}"))
	poll.Within(t, patience, func() error {
		if message := fresh.get("broker/copy", `{.status.conditions[?(@.type=="Ready")].message}`); !strings.Contains(message, "SignatureDoesNotMatch") {
			return fmt.Errorf("it says %q", message)
		}
		return nil
	})
	old.await("pvc", "{.items[*].metadata.name}", "")
	store.giveKeys(fresh, secretKey)
	fresh.awaitReady(append(resources, "broker/copy")...)
	if restored := fresh.get("broker/copy", "{.status.restored.name}"); restored != name {
		t.Errorf("it restored %q, want %q", restored, name)
	}
	t.Logf("%d messages were confirmed before the backup began", before)
	consumeEach(t, fresh.channel("copy"), "orders", int(before)-consumed, func(i int, body []byte) bool { return string(body) == strconv.Itoa(consumed+i) })
}
