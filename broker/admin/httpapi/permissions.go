package httpapi

import (
	"cmp"
	"errors"
	"net/http"
	"slices"

	"github.com/warren-mq/warren/broker/admin/definitions"
	"github.com/warren-mq/warren/broker/auth"
	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/broker/wire"
)

type permissionJSON struct {
	definitions.Permission
	Subscriber string `json:"subscriber,omitempty"`
}

// holders are the user that the path names, or else all. Any virtual host that it names must exist.
func (r *request) holders() ([]auth.User, error) {
	users, err := r.caller.Users()
	if r.user() != "" {
		users = make([]auth.User, 1)
		users[0], err = r.caller.User(r.user())
	}
	if err == nil && r.vhost() != "" {
		_, err = r.caller.Quotas(r.vhost())
	}
	return users, err
}

func (r *request) covers(vhost string) bool { return r.vhost() == "" || r.vhost() == vhost }

// permissions are those of the user and the virtual host that the path names, where it names them.
func (r *request) permissions() ([]permissionJSON, error) {
	users, err := r.holders()
	found := []permissionJSON{}
	for _, user := range users {
		for _, p := range user.Permissions {
			if r.covers(p.VHost) {
				found = append(found, permissionJSON{definitions.NewPermission(user.Name, p), p.Subscriber})
			}
		}
	}
	return found, err
}

func (r *request) errNoPermission(kind string) error {
	return notFound("user '%s' has no %s on vhost '%s'", r.user(), kind, r.vhost())
}

func (r *request) getPermission() (*permissionJSON, error) {
	permissions, err := r.permissions()
	if err != nil || len(permissions) == 0 {
		return nil, cmp.Or(err, r.errNoPermission("permission"))
	}
	return &permissions[0], nil
}

// grant edits the user that the path names.
func (r *request) grant(edit func(*auth.User)) error {
	err := r.caller.EditUser(r.user(), r.vhost(), func(user *auth.User) error {
		edit(user)
		return nil
	})
	if reason, ok := errors.AsType[*wire.Error](err); ok && reason.Code == wire.NotFound {
		return &failure{status: http.StatusBadRequest, Kind: "bad_request", Reason: "vhost_or_user_not_found", Detail: reason.Detail}
	}
	return err
}

func (r *request) putPermission() (created bool, err error) {
	var p definitions.Permission
	if err := r.decode(&p, smallBody, "configure", "write", "read"); err != nil {
		return false, err
	}
	p.VHost = r.vhost()
	err = r.grant(func(user *auth.User) {
		_, replaced := user.SetPermission(p.Spec())
		created = !replaced
	})
	return created, err
}

func (r *request) deletePermission() error {
	return r.caller.EditUser(r.user(), "", func(user *auth.User) error {
		if !user.RemovePermission(r.vhost()) {
			return r.errNoPermission("permission")
		}
		return nil
	})
}

func (r *request) topicPermissions() ([]definitions.TopicPermission, error) {
	users, err := r.holders()
	found := []definitions.TopicPermission{}
	for _, user := range users {
		for _, p := range user.TopicPermissions {
			if r.covers(p.VHost) && (r.name() == "" || r.name() == p.Exchange) {
				found = append(found, definitions.TopicPermission{User: user.Name, TopicPermission: p})
			}
		}
	}
	return found, err
}

func (r *request) getTopicPermissions() ([]definitions.TopicPermission, error) {
	found, err := r.topicPermissions()
	if len(found) == 0 {
		return nil, cmp.Or(err, r.errNoPermission("topic permission"))
	}
	return found, err
}

// putTopicPermission answers 201 only for the user's first in that virtual host, as RabbitMQ does.
func (r *request) putTopicPermission() (created bool, err error) {
	var p control.TopicPermission
	if err := r.decode(&p, smallBody, "exchange", "write", "read"); err != nil {
		return false, err
	}
	p.VHost = r.vhost()
	err = r.grant(func(user *auth.User) {
		created = !slices.ContainsFunc(user.TopicPermissions, func(other control.TopicPermission) bool { return other.VHost == p.VHost })
		user.SetTopicPermission(p)
	})
	return created, err
}

func (r *request) deleteTopicPermissions() error {
	return r.caller.EditUser(r.user(), "", func(user *auth.User) error {
		if !user.RemoveTopicPermissions(r.vhost(), r.name()) {
			return r.errNoPermission("topic permission")
		}
		return nil
	})
}
