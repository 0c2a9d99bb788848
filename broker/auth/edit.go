package auth

import (
	"slices"

	"github.com/warren-mq/warren/broker/control"
)

// These edit a copy of a stored user. They never write to its slices, which the stored user shares.

// SetPermission gives the user a permission, and returns the one on that virtual host that it replaces.
func (u *User) SetPermission(p control.Permission) (old control.Permission, replaced bool) {
	return put(&u.Permissions, p, func(other control.Permission) bool { return other.VHost == p.VHost })
}

// SetTopicPermission is SetPermission for one exchange's routing keys.
func (u *User) SetTopicPermission(p control.TopicPermission) (old control.TopicPermission, replaced bool) {
	return put(&u.TopicPermissions, p, func(other control.TopicPermission) bool {
		return other.VHost == p.VHost && other.Exchange == p.Exchange
	})
}

// RemovePermission takes away the user's permission on a virtual host, and reports whether it had one.
func (u *User) RemovePermission(vhost string) bool {
	return remove(&u.Permissions, func(p control.Permission) bool { return p.VHost == vhost })
}

// RemoveTopicPermissions takes away those on one exchange or, for "", on all of a virtual host's. It reports whether there were any.
func (u *User) RemoveTopicPermissions(vhost, exchange string) bool {
	return remove(&u.TopicPermissions, func(p control.TopicPermission) bool {
		return p.VHost == vhost && (exchange == "" || p.Exchange == exchange)
	})
}

func put[T any](list *[]T, item T, same func(T) bool) (old T, replaced bool) {
	*list = slices.Clone(*list)
	i := slices.IndexFunc(*list, same)
	if i < 0 {
		*list = append(*list, item)
		return old, false
	}
	old, (*list)[i] = (*list)[i], item
	return old, true
}

func remove[T any](list *[]T, unwanted func(T) bool) bool {
	found := slices.ContainsFunc(*list, unwanted)
	*list = slices.DeleteFunc(slices.Clone(*list), unwanted)
	return found
}
