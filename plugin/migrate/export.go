package migrate

import (
	"encoding/json"
	"slices"
)

// export is a definitions file, with every entry as the source wrote it.
type export map[string]json.RawMessage

// entry has the fields by which the entries of any list are chosen.
type entry struct{ Name, User, VHost string }

// keep removes from a list the entries that are not wanted, and reports how many it has kept and removed.
func (e export) keep(list string, wanted func(entry) bool) (kept, removed int) {
	var entries []json.RawMessage
	if json.Unmarshal(e[list], &entries) != nil {
		return 0, 0 // The import says what is wrong with it.
	}
	all := len(entries)
	entries = slices.DeleteFunc(entries, func(raw json.RawMessage) bool {
		var fields entry
		return json.Unmarshal(raw, &fields) == nil && !wanted(fields)
	})
	e[list], _ = json.Marshal(entries) // They are JSON already.
	return len(entries), all - len(entries)
}

// keepVHost leaves one virtual host and its users, and reports whether it is there.
func (e export) keepVHost(name string) bool {
	users := map[string]bool{}
	for _, list := range []string{"permissions", "topic_permissions", "parameters", "policies", "queues", "exchanges", "bindings"} {
		e.keep(list, func(fields entry) bool {
			users[fields.User] = users[fields.User] || fields.VHost == name
			return fields.VHost == name
		})
	}
	e.keep("users", func(fields entry) bool { return users[fields.Name] })
	delete(e, "global_parameters")
	kept, _ := e.keep("vhosts", func(fields entry) bool { return fields.Name == name })
	return kept > 0
}

// dropUser removes a user and its permissions, and reports whether it was there.
func (e export) dropUser(name string) bool {
	e.keep("permissions", func(fields entry) bool { return fields.User != name })
	e.keep("topic_permissions", func(fields entry) bool { return fields.User != name })
	_, removed := e.keep("users", func(fields entry) bool { return fields.Name != name })
	return removed > 0
}
