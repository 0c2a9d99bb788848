package manage

import (
	"cmp"

	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/broker/core"
	"github.com/warren-mq/warren/broker/queue"
)

// Groups describes a queue's deepest and stuck message groups.
func (c *Caller) Groups(request control.GroupsRequest) (control.Groups, error) {
	if request.Limit < 0 || request.Limit > control.MaxGroupsLimit {
		return control.Groups{}, invalid("the limit must be from 1 to %d", control.MaxGroupsLimit)
	}
	var report queue.GroupReport
	err := c.inSession(request.VHost, func(s *core.Session) (err error) {
		report, err = s.Groups(request.Queue, cmp.Or(request.Limit, control.DefaultGroupsLimit))
		return err
	})
	return control.Groups{
		GroupBy: string(report.GroupBy), Groups: report.Groups, Held: report.Held, StuckGroups: report.StuckGroups,
		Ungrouped: report.Ungrouped, Unsorted: report.Unsorted, Paused: report.Paused,
		Deepest: messageGroups(report.Deepest), Stuck: messageGroups(report.Stuck),
	}, err
}

func messageGroups(infos []queue.GroupInfo) []control.MessageGroup {
	groups := make([]control.MessageGroup, len(infos))
	for i, g := range infos {
		groups[i] = control.MessageGroup{Key: g.Key, Messages: g.Messages, State: g.State.String(), Attempts: g.Attempts, HeldMilliseconds: g.HeldFor}
	}
	return groups
}
