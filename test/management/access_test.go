package management

import (
	"net/http"
	"net/url"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren-mq/warren/broker/control"
)

func TestTagsAndPermissionsAreEnforced(t *testing.T) {
	t.Parallel()
	b := start(t)
	b.do("PUT vhosts/private", "PUT queues/private/secret", "PUT queues/%2F/open", "PUT queues/%2F/closed")
	users := []string{"", "management", "monitoring"}
	for _, tag := range users {
		b.do(`PUT users/u`+tag+` {"password": "p", "tags": "`+tag+`"}`,
			`PUT permissions/%2F/u`+tag+` {"configure": "", "write": "", "read": "^open$"}`)
	}
	b.channel("private")
	connection := "connections/" + url.PathEscape(must(b.hole().ListConnections())[0].Name)

	// The statuses are for management and for monitoring. With no tag, everything is 401.
	for request, want := range map[string][2]int{
		"GET overview":                    {200, 200},
		"GET queues/%2F/closed":           {200, 200},
		"GET queues/private":              {401, 200},
		"GET queues/private/secret":       {401, 200},
		"GET queues/nowhere":              {401, 404},
		"GET exchanges/private":           {401, 200},
		"GET bindings/private":            {401, 200},
		"GET consumers/private":           {401, 200},
		"GET vhosts/private":              {401, 200},
		"GET " + connection:               {404, 200},
		"GET " + connection + "/channels": {404, 200},
		"DELETE " + connection:            {404, 401},
		"GET nodes":                       {401, 200},
		"GET /metrics":                    {403, 200},

		"PUT queues/%2F/new":                                       {401, 401},
		"DELETE queues/%2F/open":                                   {401, 401},
		"DELETE queues/%2F/open/contents":                          {204, 204},
		"DELETE queues/%2F/closed/contents":                        {401, 401},
		"DELETE queues/private/secret/contents":                    {401, 401},
		"POST bindings/%2F/e/amq.topic/q/open":                     {401, 401},
		`POST exchanges/%2F/amq.topic/publish {"payload": ""}`:     {401, 401},
		`POST calls/peek {"vhost":"/","queue":"open","count":1}`:   {200, 200},
		`POST calls/peek {"vhost":"/","queue":"closed","count":1}`: {403, 403},
		`POST calls/move {"vhost":"/","queue":"open","count":1}`:   {403, 403},
		`POST calls/topology {"vhost": "private"}`:                 {403, 200},
		`POST calls/route {"vhost": "private"}`:                    {403, 200},
		`POST calls/history {"vhost":"private","queue":"secret"}`:  {403, 200},
		"POST calls/group.transfer":                                {403, 403},

		"GET users":                       {401, 401},
		"GET users/guest":                 {401, 401},
		"GET permissions":                 {401, 401},
		"GET definitions":                 {401, 401},
		"GET definitions/%2F":             {401, 401},
		`POST definitions {"queues": []}`: {401, 401},
		`PUT users/x {"tags": ""}`:        {401, 401},
		"DELETE users/guest":              {401, 401},
		"DELETE permissions/%2F/guest":    {401, 401},
		"PUT vhosts/new":                  {401, 401},
		"DELETE vhosts/private":           {401, 401},
	} {
		b.as("u", "p").expect(request, 401)
		b.as("umanagement", "p").expect(request, want[0])
		b.as("umonitoring", "p").expect(request, want[1])
	}
	for _, list := range []string{"queues", "exchanges", "bindings", "vhosts", "connections", "channels"} {
		equal(t, strings.Contains(b.as("umanagement", "p").do("GET "+list), "private"), false)
		contains(t, b.as("umonitoring", "p").do("GET "+list), "private")
	}
	b.as("umanagement", "p").expect("GET overview", 200, `"queues":2`, `"connections":0`)

	b.as("umanagement", "a-wrong-password").expect("GET overview", 401)
	contains(t, b.log(), "login refused", "user=umanagement", "wrong password", "request refused", "lacks the tag administrator")
	equal(t, strings.Contains(b.log(), "a-wrong-password"), false)
}

func TestOtherSitesAreRefused(t *testing.T) {
	t.Parallel()
	b := start(t)
	for name, value := range map[string]string{"Origin": "http://other.example", "Sec-Fetch-Site": "same-site"} {
		status, _ := b.send("PUT queues/%2F/forged", func(r *http.Request) { r.Header.Set(name, value) })
		equal(t, status, 403)
	}
	b.expect("GET queues/%2F/forged", 404)

	// A site whose name leads to this machine has the console's origin, and knows guest's password.
	status, _ := b.send("GET overview", func(r *http.Request) { r.Host = "other.example" })
	equal(t, status, 401)
}

func TestSessionsEnd(t *testing.T) {
	t.Parallel()
	b := start(t)
	const user = `PUT users/ann {"password": "p", "tags": "management"}`
	for _, end := range []func(bearer func(*http.Request)){
		func(bearer func(*http.Request)) { b.send("DELETE session", bearer) },
		func(func(*http.Request)) { b.do(`PUT users/ann {"password": "new", "tags": "management"}`) },
		func(func(*http.Request)) { b.do(`PUT users/ann {"tags": ""}`) },
		func(func(*http.Request)) { b.do("DELETE users/ann") },
		func(func(*http.Request)) { b.do("DELETE users/ann", user) },
		func(func(*http.Request)) { b.do(`PUT users/ann {"password": "new", "tags": "management"}`, user) },
	} {
		token := decode[struct{ Token string }](b.do(user, `POST session {"username": "ann", "password": "p"}`)).Token
		bearer := func(r *http.Request) { r.Header.Set("Authorization", "Bearer "+token) }
		before, _ := b.send("GET whoami", bearer)
		end(bearer)
		after, _ := b.send("GET whoami", bearer)
		equal(t, []int{before, after}, []int{200, 401})
	}
}

func TestManagedObjectsRefuseChanges(t *testing.T) {
	t.Parallel()
	b, operator := startOperated(t)
	channel := operator.channel("/")
	by := func(kind string) amqp.Table { return amqp.Table{control.ManagedBy: kind + "/shop/mine"} }
	must(channel.QueueDeclare("q", true, false, false, false, by("Queue")))
	check(channel.ExchangeDeclare("x", "direct", true, false, false, false, by("Exchange")))
	check(channel.QueueBind("q", "k", "x", false, by("Binding")))
	operator.do(`POST calls/policy.put {"vhost": "/", "name": "p", "pattern": "", "definition": {"max-length": 9}, "managedBy": "Policy/shop/mine"}`,
		`POST calls/vhost.put {"name": "v", "managedBy": "VirtualHost/shop/mine"}`,
		`POST calls/user.put {"name": "u", "permissions": [{"vhost": "/"}], "managedBy": "User/shop/mine"}`)

	before := b.do("GET definitions")
	for request, kind := range map[string]string{
		"DELETE queues/%2F/q": "Queue",
		`PUT queues/%2F/q {"arguments": {"x-max-length": 1}}`:                    "Queue",
		"DELETE exchanges/%2F/x":                                                 "Exchange",
		`PUT exchanges/%2F/x {"type": "direct"}`:                                 "Exchange",
		"DELETE bindings/%2F/e/x/q/q/k":                                          "Binding",
		"DELETE policies/%2F/p":                                                  "Policy",
		`PUT policies/%2F/p {"pattern": "", "definition": {"max-length": 1}}`:    "Policy",
		`PUT vhosts/v {"description": "other"}`:                                  "VirtualHost",
		`PUT vhost-limits/v/max-queues {"value": 1}`:                             "VirtualHost",
		`PUT user-limits/u/max-channels {"value": 1}`:                            "User",
		`PUT topic-permissions/%2F/u {"exchange": "x", "write": "", "read": ""}`: "User",
		"DELETE vhosts/v":                                                        "VirtualHost",
		"DELETE users/u":                                                         "User",
		`PUT users/u {"tags": "administrator"}`:                                  "User",
		"DELETE permissions/%2F/u":                                               "User",
		`PUT permissions/v/u {"configure": "", "write": "", "read": ""}`:         "User",
	} {
		b.expect(request, 403, kind+"/shop/mine")
	}
	b.expect(`POST definitions {"users": [{"name": "u", "tags": "administrator"}, {"name": "admin", "password": "other"}],
		"queues": [{"name": "q"}], "vhosts": [{"name": "v", "description": "other"}],
		"policies": [{"name": "p", "pattern": "", "definition": {"max-length": 1}}]}`,
		200, "managed by User/shop/mine", "managed by Queue/shop/mine", "managed by Policy/shop/mine", "managed by VirtualHost/shop/mine",
		"managed by the broker's configuration")
	equal(t, b.do("GET definitions"), before)
	b.expect("GET queues/%2F/q", 200, `"managed_by":"Queue/shop/mine"`)
}

func TestAConsumersAddressIsShownOnlyToThoseWhoMaySeeItsConnection(t *testing.T) {
	t.Parallel()
	b := start(t)
	b.do("PUT queues/%2F/q", `PUT users/ann {"password": "p", "tags": "management"}`, "PUT permissions/%2F/ann "+everything)
	must(b.channel("/").Consume("q", "theirs", false, false, false, false, nil))
	for _, path := range []string{"queues/%2F/q", "queues/detailed", "consumers"} {
		contains(t, b.do("GET "+path), "theirs", `"peer_host":"127.0.0.1"`, `"user":"guest"`)
		shown := b.as("ann", "p").do("GET " + path)
		contains(t, shown, "theirs")
		equal(t, strings.Contains(shown, "127.0.0.1") || strings.Contains(shown, "guest"), false)
	}
}

func TestTheLastAdministratorStays(t *testing.T) {
	t.Parallel()
	b := start(t)
	for _, request := range []string{"DELETE users/guest", `PUT users/guest {"tags": "management"}`, `POST users/bulk-delete {"users": ["guest"]}`} {
		b.expect(request, 400, "administrator")
	}
	b.do(`PUT users/ann {"password": "p", "tags": "administrator"}`)
	b.expect(`POST users/bulk-delete {"users": ["guest", "ann"]}`, 400, "administrator")
	b.do("GET users/ann", "DELETE users/guest")
}

func TestAPasswordInAPathIsNotLogged(t *testing.T) {
	t.Parallel()
	b := start(t)
	b.as("guest", "wrong").expect("GET auth/hash_password/sesame", 401)
	contains(t, b.log(), "hash_password")
	equal(t, strings.Contains(b.log(), "sesame"), false)
	hash := decode[struct{ OK string }](b.do("GET auth/hash_password/sesame")).OK
	b.do(`PUT users/ann {"tags": "management", "password_hash": "` + hash + `"}`)
	b.as("ann", "sesame").do("GET whoami")
}
