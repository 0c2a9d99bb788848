package calls

import (
	"github.com/warren-mq/warren/broker/admin/manage"
	"github.com/warren-mq/warren/broker/control"
)

var handlers = newTable()

func newTable() table {
	t := table{}
	withResult(t, control.GetReport, (*manage.Caller).Report)
	withoutResult(t, control.Release, (*manage.Caller).Release)
	withoutResult(t, control.Unbind, (*manage.Caller).Unbind)
	withResult(t, control.PutVirtualHost, (*manage.Caller).PutVirtualHost)
	withoutResult(t, control.DeleteVirtualHost, (*manage.Caller).DeleteVirtualHost)
	withResult(t, control.PutUser, (*manage.Caller).PutUser)
	withoutResult(t, control.DeleteUser, (*manage.Caller).DeleteUser)
	withResult(t, control.GetGroup, (*manage.Caller).Group)
	withoutResult(t, control.SetRoster, (*manage.Caller).SetRoster)
	withoutResult(t, control.TransferLeadership, (*manage.Caller).TransferLeadership)
	withoutResult(t, control.SetLevel, (*manage.Caller).SetLevel)
	withResult(t, control.GetOverview, (*manage.Caller).Overview)
	withResult(t, control.GetHistory, (*manage.Caller).History)
	withResult(t, control.GetTopology, (*manage.Caller).Topology)
	withResult(t, control.TraceRoute, (*manage.Caller).TraceRoute)
	withResult(t, control.Publish, (*manage.Caller).Publish)
	withResult(t, control.GetGroups, (*manage.Caller).Groups)
	withResult(t, control.Peek, (*manage.Caller).Peek)
	withResult(t, control.Purge, (*manage.Caller).Purge)
	withResult(t, control.Move, (*manage.Caller).Move)
	withResult(t, control.Diagnose, (*manage.Caller).Diagnose)
	withResult(t, control.Find, (*manage.Caller).Find)
	withResult(t, control.Read, (*manage.Caller).Read)
	withResult(t, control.Remove, (*manage.Caller).Remove)
	withResult(t, control.GetStream, (*manage.Caller).Stream)
	withResult(t, control.SetPosition, (*manage.Caller).SetPosition)
	withoutResult(t, control.ForgetPosition, (*manage.Caller).ForgetPosition)
	withResult(t, control.GetUnroutable, (*manage.Caller).Unroutable)
	withResult(t, control.OpenTap, (*manage.Caller).OpenTap)
	withResult(t, control.ReadTap, (*manage.Caller).ReadTap)
	withoutResult(t, control.CloseTap, (*manage.Caller).CloseTap)
	withResult(t, control.PutPolicy, (*manage.Caller).PutPolicy)
	withoutResult(t, control.DeletePolicy, (*manage.Caller).DeletePolicy)
	withoutResult(t, control.PutTenant, (*manage.Caller).PutTenant)
	return t
}
