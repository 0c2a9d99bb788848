package httpapi

import (
	"cmp"
	"slices"

	"github.com/warren-mq/warren/broker/admin/backup"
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
		shown := userJSON{backup.ExportedUser(u), []string{}, u.ManagedBy}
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
		return false, badRequest(`tags is required, if only as ""`)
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

// permissions are those of the user and the virtual host that the path names, where it names them.
func (r *request) permissions() ([]definitions.Permission, error) {
	users, err := r.caller.Users()
	if r.user() != "" {
		users = make([]auth.User, 1)
		users[0], err = r.caller.User(r.user())
	}
	if err == nil && r.vhost() != "" {
		_, err = r.getVHost()
	}
	permissions := []definitions.Permission{}
	for i := range users {
		permissions = append(permissions, backup.ExportedPermissions(&users[i])...)
	}
	return slices.DeleteFunc(permissions, func(p definitions.Permission) bool { return r.vhost() != "" && p.VHost != r.vhost() }), err
}

func (r *request) getPermission() (*definitions.Permission, error) {
	permissions, err := r.permissions()
	if len(permissions) == 0 {
		return nil, cmp.Or(err, notFound("user '%s' has no permission on vhost '%s'", r.user(), r.vhost()))
	}
	return &permissions[0], nil
}

func (r *request) putPermission() (created bool, err error) {
	var body struct{ Configure, Write, Read *string }
	if err := r.decode(&body, smallBody); err != nil {
		return false, err
	}
	if body.Configure == nil || body.Write == nil || body.Read == nil {
		return false, badRequest("configure, write and read are required")
	}
	return r.caller.Grant(r.user(), control.Permission{VHost: r.vhost(), Configure: *body.Configure, Write: *body.Write, Read: *body.Read})
}

func (r *request) deletePermission() error { return r.caller.Revoke(r.user(), r.vhost()) }
