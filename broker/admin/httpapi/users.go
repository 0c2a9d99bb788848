package httpapi

import (
	"net/http"
	"slices"

	"github.com/warren-mq/warren/broker/admin/definitions"
	"github.com/warren-mq/warren/broker/auth"
	"github.com/warren-mq/warren/broker/control"
)

type userJSON struct {
	definitions.User
	VHosts    []string `json:"vhosts"`
	ManagedBy string   `json:"managed_by,omitempty"`
}

var userListing = listing[auth.User, userJSON]{
	name: func(u *auth.User) string { return u.Name },
	show: func(_ *request, u *auth.User) userJSON {
		shown := userJSON{definitions.NewUser(u), []string{}, u.ManagedBy}
		for _, p := range u.Permissions {
			shown.VHosts = append(shown.VHosts, p.VHost)
		}
		return shown
	},
}

func (r *request) user() string { return r.PathValue("user") }

func (r *request) users() ([]auth.User, error) { return r.caller.Users() }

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
	return r.caller.SetUser(r.user(), definitions.Credentials{Password: body.Password, Hash: body.Hash, Algorithm: body.Algorithm}, *body.Tags)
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
