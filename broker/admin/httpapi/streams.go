package httpapi

import "github.com/warren-mq/warren/broker/control"

func (r *request) position() control.PositionRequest {
	return control.PositionRequest{VHost: r.vhost(), Queue: r.name(), Name: r.PathValue("consumer")}
}

func (r *request) putPosition() (control.Position, error) {
	var body struct {
		Offset control.Start `json:"offset"`
	}
	if err := r.decode(&body, smallBody, "offset"); err != nil {
		return control.Position{}, err
	}
	position := r.position()
	position.To = body.Offset
	return r.caller.SetPosition(position)
}

func (r *request) deletePosition() error { return r.caller.ForgetPosition(r.position()) }
