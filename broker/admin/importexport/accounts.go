package importexport

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/warren-mq/warren/broker/admin/definitions"
	"github.com/warren-mq/warren/broker/auth"
	"github.com/warren-mq/warren/broker/control"
)

// account is a user as the import will store it.
type account struct {
	auth.User
	// stored says that the broker has the user, and listed that the file does.
	stored, listed bool
	// owner is set if the import must leave the user as it is.
	owner string
}

// accounts gathers what the lists of a file say about each user, so that each is stored once.
type accounts struct {
	*Import
	byName map[string]*account
	order  []*account
}

func (im *Import) accounts() error {
	a := accounts{Import: im, byName: map[string]*account{}}
	for _, step := range []func() error{a.users, a.permissions, a.topicPermissions, a.store} {
		if err := step(); err != nil {
			return err
		}
	}
	a.explainOmittedPermissions()
	return nil
}

func (a *accounts) find(name string) *account {
	found := a.byName[name]
	if found == nil {
		found = new(account)
		found.User, found.stored = a.change.User(name)
		found.owner = found.ManagedBy
		if slices.Contains(a.reserved, name) {
			found.stored, found.owner = true, "the broker's configuration"
		}
		a.byName[name], a.order = found, append(a.order, found)
	}
	return found
}

func (a *accounts) users() error {
	for _, entry := range a.plan.Users {
		user := a.find(entry.Name)
		a.count(&a.Counts.Users, "user", "", entry.Name, user.owner)
		if user.owner != "" {
			continue
		}
		old, repeated := user.User, user.listed
		user.listed = true
		// What an entry leaves out stays as it is, so that it locks nobody out and strips no tag.
		credentials := definitions.Credentials{Password: entry.Password, Algorithm: entry.HashingAlgorithm}
		if entry.PasswordHash != "" {
			credentials.Hash = &entry.PasswordHash
		}
		if err := credentials.ApplyTo(&user.User); err != nil {
			return invalid("%v", err)
		}
		if entry.Tags != nil && !slices.Equal(entry.Tags, user.Tags) {
			user.Tags = entry.Tags
		}
		definitions.UserLimits.Apply(entry.Limits, &user.Limits)
		if user.stored {
			a.compareUsers(&old, &user.User, credentials)
		} else if !repeated {
			a.NewUsers = append(a.NewUsers, entry.Name)
		}
	}
	return nil
}

func (a *accounts) compareUsers(old, next *auth.User, credentials definitions.Credentials) {
	if !bytes.Equal(old.PasswordHash, next.PasswordHash) {
		a.replace("user", "", next.Name, "its password becomes the one in the file")
	} else if credentials.Password == nil && credentials.Hash == nil && len(old.PasswordHash) > 0 {
		a.omit("user", "", next.Name, "the entry gives no password, so the user keeps the one that it has")
	}
	compare(a.Import, "user", "", next.Name, "its tags", definitions.Tags(old.Tags), definitions.Tags(next.Tags))
	compare(a.Import, "user", "", next.Name, "its limits", definitions.UserLimits.Named(old.Limits), definitions.UserLimits.Named(next.Limits))
}

// holder finds the user of a permission, which needs both its user and its virtual host to exist.
func (a *accounts) holder(kind, name, vhost string) (*account, error) {
	user := a.find(name)
	_, err := a.change.VHost(vhost)
	switch {
	case !user.stored && !user.listed:
		return nil, invalid("%s on vhost '%s': user '%s' does not exist", kind, vhost, name)
	case err != nil:
		return nil, refused(kind+" of user", name, err)
	case max(len(user.Permissions), len(user.TopicPermissions)) > auth.MaxPermissions:
		return nil, invalid("%s on vhost '%s': user '%s' has more than %d", kind, vhost, name, auth.MaxPermissions)
	}
	return user, nil
}

// omitsGuest leaves out a permission of guest, whom files take for granted, on a broker that has no such user.
func (a *accounts) omitsGuest(kind, name, vhost string) bool {
	if name != auth.Guest {
		return false
	}
	user := a.find(name)
	missing := !user.stored && !user.listed
	if missing {
		a.omit(kind, vhost, name, "this broker has no such user")
	}
	return missing
}

func patterns(p control.Permission) string {
	return fmt.Sprintf("configure %.200q, write %.200q, read %.200q", p.Configure, p.Write, p.Read)
}

func (a *accounts) permissions() error {
	const kind = definitions.KindPermission
	for _, entry := range a.plan.Permissions {
		if a.omitsGuest(kind, entry.User, entry.VHost) {
			continue
		}
		user, err := a.holder(kind, entry.User, entry.VHost)
		if err != nil {
			return err
		}
		a.count(&a.Counts.Permissions, kind, entry.VHost, entry.User, user.owner)
		if user.owner != "" {
			continue
		}
		next := entry.Spec()
		switch old, replaced := user.SetPermission(next); {
		case replaced && old != next:
			a.replace(kind, entry.VHost, entry.User, patterns(old)+" becomes "+patterns(next))
		case !replaced && user.stored:
			// The right may have been revoked since the file was written.
			a.replace(kind, entry.VHost, entry.User, "no access becomes "+patterns(next))
		}
	}
	return nil
}

func (a *accounts) topicPermissions() error {
	const kind = "topic permission"
	for _, entry := range a.plan.TopicPermissions {
		if a.omitsGuest(kind, entry.User, entry.VHost) {
			continue
		}
		user, err := a.holder(kind, entry.User, entry.VHost)
		if err != nil {
			return err
		}
		a.count(&a.Counts.TopicPermissions, kind, entry.VHost, entry.User, user.owner)
		if user.owner != "" {
			continue
		}
		old, replaced := user.SetTopicPermission(entry.TopicPermission)
		if replaced {
			compare(a.Import, kind, entry.VHost, entry.User, "it", old, entry.TopicPermission)
		} else if user.stored {
			a.replace(kind, entry.VHost, entry.User, fmt.Sprintf("any key on exchange %q becomes write %.200q, read %.200q", entry.Exchange, entry.Write, entry.Read))
		}
	}
	return nil
}

func (a *accounts) store() error {
	for _, user := range a.order {
		if user.owner != "" || !user.stored && !user.listed {
			continue
		}
		if _, err := a.change.PutUser(user.User); err != nil {
			return refused("user", user.Name, err)
		}
	}
	return nil
}

// explainOmittedPermissions says what each user has instead of a permission that could not be carried over.
func (a *accounts) explainOmittedPermissions() {
	for i := range a.plan.Omissions {
		omission := &a.Omitted[i]
		if omission.Kind != definitions.KindPermission {
			continue
		}
		user, _ := a.change.User(omission.Name)
		if at := slices.IndexFunc(user.Permissions, func(p control.Permission) bool { return p.VHost == omission.VHost }); at >= 0 {
			omission.Reason += "; the user keeps " + patterns(user.Permissions[at])
		} else {
			omission.Reason += "; the user gets no access there"
		}
	}
}
