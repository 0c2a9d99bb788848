package httpapi

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/warren-mq/warren/broker/admin/definitions"
	"github.com/warren-mq/warren/broker/auth"
	"github.com/warren-mq/warren/broker/control"
)

type userJSON struct {
	definitions.User
	VHosts    []string `json:"vhosts"`
	ManagedBy string   `json:"managed_by,omitempty"`
	// Revision is for If-Match.
	Revision string `json:"revision"`
	// Default marks the default user, which is listed only on request.
	Default bool `json:"default,omitempty"`
}

var userListing = listing[auth.User, userJSON]{
	name: func(u *auth.User) string { return u.Name },
	show: func(r *request, u *auth.User) userJSON {
		shown := userJSON{definitions.NewUser(u), []string{}, u.ManagedBy, revisionOf(u), u.Name == r.defaultUser}
		for _, p := range u.Permissions {
			shown.VHosts = append(shown.VHosts, p.VHost)
		}
		return shown
	},
}

func (r *request) user() string { return r.PathValue("user") }

func (r *request) users() ([]auth.User, error) {
	users, err := r.caller.Users()
	if err != nil || !r.flag("with-default") {
		return users, err
	}
	r.defaultUser, err = r.caller.DefaultUser()
	if r.defaultUser == "" {
		return users, err
	}
	users = slices.DeleteFunc(users, func(u auth.User) bool { return u.Name == r.defaultUser })
	return slices.Insert(users, 0, auth.User{Name: r.defaultUser, Tags: []string{auth.TagAdministrator}}), err
}

// revisionOf changes with what a PUT replaces: the password and the tags.
func revisionOf(u *auth.User) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%x %q", u.PasswordHash, u.Tags))
	return hex.EncodeToString(sum[:8])
}

// checkRevision keeps a form that was filled in a while ago from undoing another administrator's change.
func (r *request) checkRevision(user *auth.User, exists bool) error {
	conflict := func(what string) error {
		return refuse(http.StatusPreconditionFailed, "precondition_failed", fmt.Sprintf("user '%s' %s", r.user(), what))
	}
	switch wanted := strings.Trim(r.Header.Get("If-Match"), `"`); {
	case exists && r.Header.Get("If-None-Match") == "*":
		return conflict("exists already")
	case wanted != "" && !exists:
		return conflict("has been deleted meanwhile")
	case wanted != "" && wanted != "*" && wanted != revisionOf(user):
		return conflict("has been changed meanwhile")
	}
	return nil
}

func (r *request) usersWithoutPermissions() ([]auth.User, error) {
	users, err := r.caller.Users()
	return slices.DeleteFunc(users, func(u auth.User) bool { return len(u.Permissions) > 0 }), err
}

func (r *request) getUser() (userJSON, error) {
	user, err := r.caller.User(r.user())
	return userListing.show(r, &user), err
}

func (r *request) putUser() (created bool, err error) {
	var body struct {
		Password  *string           `json:"password"`
		Hash      *string           `json:"password_hash"`
		Algorithm string            `json:"hashing_algorithm"`
		Tags      *definitions.Tags `json:"tags"`
	}
	if err := r.decode(&body, smallBody); err != nil {
		return false, err
	}
	if body.Tags == nil {
		return false, &failure{status: http.StatusBadRequest, Kind: "bad_request", Reason: "tags_not_present", Detail: `tags is required, if only as ""`}
	}
	if body.Password != nil && body.Hash != nil && *body.Hash != "" {
		return false, badRequest("give password or password_hash, not both")
	}
	return r.caller.SetUser(r.user(), definitions.Credentials{Password: body.Password, Hash: body.Hash, Algorithm: body.Algorithm}, *body.Tags, r.checkRevision)
}

func (r *request) deleteUser() error {
	if _, err := r.caller.User(r.user()); err != nil {
		return err
	}
	return r.caller.DeleteUser(control.UserDeletion{Name: r.user()})
}

func (r *request) deleteUsers() error {
	var body struct {
		Users []string `json:"users"`
	}
	if err := r.decode(&body, smallBody, "users"); err != nil {
		return err
	}
	return r.caller.DeleteUsers(body.Users...)
}

type hashJSON struct {
	Hash string `json:"ok"`
}

// hashPassword gives a password_hash for a definitions file.
func (r *request) hashPassword() (hashJSON, error) {
	var user auth.User
	user.SetPassword(r.PathValue("password"))
	return hashJSON{definitions.NewUser(&user).PasswordHash}, r.caller.MayAdminister()
}
