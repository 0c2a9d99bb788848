package localkube

import (
	"context"
	"net"
	"net/netip"

	"golang.org/x/net/dns/dnsmessage"
)

// serveDNS answers one pod's questions with the addresses of other pods, until conn is closed.
func (c *Cluster) serveDNS(ctx context.Context, conn net.PacketConn, namespace string) {
	packet := make([]byte, 1500)
	for {
		n, from, err := conn.ReadFrom(packet)
		if err != nil {
			return
		}
		var query dnsmessage.Message
		if query.Unpack(packet[:n]) != nil || len(query.Questions) != 1 {
			continue
		}
		answer := c.answer(ctx, query.Questions[0], namespace)
		answer.ID = query.ID
		if reply, err := answer.Pack(); err == nil {
			_, _ = conn.WriteTo(reply, from)
		}
	}
}

func (c *Cluster) answer(ctx context.Context, question dnsmessage.Question, namespace string) dnsmessage.Message {
	reply := dnsmessage.Message{Header: dnsmessage.Header{Response: true, Authoritative: true}, Questions: []dnsmessage.Question{question}}
	// A pod's own namespace comes first in its search path.
	_, pods := c.resolve(ctx, question.Name.String()+namespace)
	if len(pods) == 0 {
		_, pods = c.resolve(ctx, question.Name.String())
	}
	if len(pods) == 0 {
		reply.RCode = dnsmessage.RCodeNameError
	}
	for _, pod := range pods {
		if ip, err := netip.ParseAddr(pod.Status.PodIP); err == nil && question.Type == dnsmessage.TypeA {
			reply.Answers = append(reply.Answers, dnsmessage.Resource{
				Header: dnsmessage.ResourceHeader{Name: question.Name, Class: dnsmessage.ClassINET},
				Body:   &dnsmessage.AResource{A: ip.As4()},
			})
		}
	}
	return reply
}
