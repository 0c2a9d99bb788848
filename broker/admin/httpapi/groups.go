package httpapi

import "github.com/warren-mq/warren/broker/control"

func (r *request) getGroups() (control.Groups, error) {
	limit, err := wholeNumber(r.URL.Query(), "limit", control.DefaultGroupsLimit, control.MaxGroupsLimit)
	if err != nil {
		return control.Groups{}, err
	}
	return r.caller.Groups(control.GroupsRequest{VHost: r.vhost(), Queue: r.name(), Limit: limit})
}
