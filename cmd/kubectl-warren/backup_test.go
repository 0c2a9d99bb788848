package main

import (
	"testing"

	"github.com/warren-mq/warren/broker/control"
)

func TestBackUpPurgeAndRestore(t *testing.T) {
	broker, folder := openShop(t), t.TempDir()
	api := "--api=http://" + broker.HTTP
	plugin(t, "", "publish", "orders", "order.eu.created", "kept").want(0)
	plugin(t, "", "backup", api, "--to", folder).want(0, "is in "+folder)
	later := decode[control.BackupResult](plugin(t, "", "backup", api, "--to", "file://"+folder, "--keep=1", "-o", "json").want(0))
	if later.Pruned != 1 || later.Messages == 0 {
		t.Errorf("the later backup is %+v", later)
	}

	restore := []string{"restore", api, "--from", folder, "--vhost=/", "--queue=billing"}
	plugin(t, "", restore...).want(2, "nothing was restored", "holds 1 message")
	plugin(t, "", append(restore, "--rename=billing-copy")...).want(0, "Restored 1 message", "Created 1 queue.")
	plugin(t, "", "purge", "billing", "--yes").want(0)
	plugin(t, "", restore...).want(0, "Restored 1 message", later.Name)
	if m := peek(t, "billing").Messages; len(m) != 1 || string(m[0].Body) != "kept" || m[0].RoutingKey != "order.eu.created" {
		t.Errorf("the queue holds %+v", m)
	}

	plugin(t, "", "restore", api, "--from", folder).want(2, "--vhost")
	plugin(t, "", "restore", api, "--from", t.TempDir(), "--vhost=/").want(2, "holds no backup")
	plugin(t, "", "backup", api, "--to", "ftp://host/path").want(2, "s3://")
	plugin(t, "", "backup", api, "--to", "s3://key:secret@bucket").want(2, "belong in the environment")
	plugin(t, "", "backup", api, "--to", "s3://key:/secret@bucket").want(2, "belong in the environment")
	plugin(t, "", "backup", api, "--to", "file://relative/path").want(2, "three slashes")
}
