package auth_test

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"reflect"
	"strings"
	"testing"

	"github.com/warren-mq/warren/broker/auth"
	"github.com/warren-mq/warren/broker/control"
)

func TestPasswordsAreSalted(t *testing.T) {
	var a, b auth.User
	a.SetPassword("pässword")
	b.SetPassword("pässword")
	if bytes.Equal(a.PasswordHash, b.PasswordHash) {
		t.Error("one password gave the same hash twice")
	}
	for password, want := range map[string]bool{"pässword": true, "password": false, "pässwords": false, "": false} {
		if a.CheckPassword(password) != want {
			t.Errorf("CheckPassword(%q) = %v", password, !want)
		}
	}
}

func TestRabbitMQHashesKeepWorking(t *testing.T) {
	for algorithm, exported := range map[string]string{
		auth.SHA256: "kI3GCqW5JLMJa4iX1lo7X4D6XbYqlLgxIs30+P6tENUV2POR",
		auth.SHA512: "kI3GChuNuIYf8lRbCCxZjgjKwsY19ns6+uFO0zcXRBGA/XGJPYD8OWMy7EB8TaOmAzjP2azv84GbINYwX2cDWb4DHnc=",
	} {
		hash, _ := base64.StdEncoding.DecodeString(exported)
		u := auth.User{Name: "u", PasswordHash: hash, HashAlgorithm: algorithm}
		if err := u.Validate(); err != nil || !u.CheckPassword("test12") || u.CheckPassword("test13") {
			t.Errorf("%s is not checked properly (Validate: %v)", algorithm, err)
		}
	}
}

func TestNoPasswordOpensAnAccountWithoutAUsableHash(t *testing.T) {
	cleared := new(auth.User)
	cleared.SetPassword("x")
	cleared.SetPassword("")
	for _, u := range []*auth.User{nil, {}, cleared, {PasswordHash: []byte{1}}, {PasswordHash: make([]byte, 36), HashAlgorithm: "rot13"}} {
		if u.CheckPassword("") || u.CheckPassword("x") {
			t.Errorf("%+v let a password in", u)
		}
	}
}

func TestAUserSurvivesJSON(t *testing.T) {
	u := auth.User{Name: "订单", Tags: []string{auth.TagMonitoring}, ManagedBy: "User/a/b", Permissions: []control.Permission{{VHost: "/", Read: "x"}}}
	u.SetPassword("secret")
	data, _ := json.Marshal(u)
	var back auth.User
	if err := json.Unmarshal(data, &back); err != nil || !reflect.DeepEqual(u, back) {
		t.Fatalf("got %+v, %v", back, err)
	}
	if !back.HasTag(auth.TagMonitoring) || back.HasTag(auth.TagAdministrator) {
		t.Errorf("tags read wrongly: %v", back.Tags)
	}
}

func TestRights(t *testing.T) {
	u := auth.User{Permissions: []control.Permission{{VHost: "/ems", Write: "^orders$", Read: ".*"}}}
	if rights, ok := u.Rights("ems"); ok || rights.Allows(auth.Read, "q") {
		t.Error("rights leaked to another virtual host")
	}
	rights, _ := u.Rights("/ems")
	for op, want := range map[auth.Operation][2]bool{auth.Configure: {false, false}, auth.Write: {true, false}, auth.Read: {true, true}} {
		if got := [2]bool{rights.Allows(op, "orders"), rights.Allows(op, "orders2")}; got != want {
			t.Errorf("%s: got %v, want %v", op, got, want)
		}
		if !auth.AllRights.Allows(op, "anything") {
			t.Errorf("AllRights refuses %s", op)
		}
	}
}

func TestValidateNamesTheCause(t *testing.T) {
	reading := func(expr string) auth.User {
		return auth.User{Name: "u", Permissions: []control.Permission{{VHost: "/", Read: expr}}}
	}
	for _, c := range []struct {
		user auth.User
		want string
	}{
		{auth.User{}, "user name is empty"},
		{auth.User{Name: strings.Repeat("n", 256)}, "limit of 255"},
		{auth.User{Name: "a\x00b"}, "control character"},
		{auth.User{Name: "\xff"}, "not UTF-8"},
		{auth.User{Name: "u", Tags: []string{""}}, "a tag is empty"},
		{auth.User{Name: "u", Tags: make([]string, 33)}, "limit of 32"},
		{auth.User{Name: "u", PasswordHash: []byte{1}}, "hash is 1 bytes long"},
		{auth.User{Name: "u", PasswordHash: []byte{1}, HashAlgorithm: "rabbit_password_hashing_crc"}, "crc\" is not supported"},
		{auth.User{Name: "u", Permissions: []control.Permission{{}}}, "vhost is empty"},
		{auth.User{Name: "u", Permissions: []control.Permission{{VHost: "/"}, {VHost: "/"}}}, "more than one"},
		{reading("("), "read permission for vhost '/': error parsing regexp: missing closing )"},
		{reading(strings.Repeat("a", 8193)), "limit of 8192"},
		{reading(`a(?!b)`), "lookahead"},
		{reading(`(?<!b)a`), "lookahead"},
		{reading(`^(?!a)b|c`), "lookahead"},
		{reading(`^(?![)]a)b`), "lookahead"},
	} {
		if err := c.user.Validate(); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want %q", err, c.want)
		}
	}
}
