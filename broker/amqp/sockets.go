package amqp

import (
	"cmp"
	"slices"
	"time"

	"github.com/warren-mq/warren/broker/budget"
	"github.com/warren-mq/warren/broker/internal/socket"
)

// socketsInterval is how often the kernel's memory for sockets is measured. Thousands of them can fill within a second.
const socketsInterval = 50 * time.Millisecond

// socketsThatFit is how many sockets the memory has room for, though their usual buffers be full.
func (s *Server) socketsThatFit() int { return int(s.sockets.Size / socket.UsualReceiveBuffer) }

// watchSockets sees to it that the sockets are measured while there are many. The server is locked.
func (s *Server) watchSockets() {
	if s.watching || int(s.sockets.Sockets()) <= s.socketsThatFit() {
		return
	}
	s.watching = true
	time.AfterFunc(socketsInterval, func() {
		all := s.measureSockets()
		// Room is made ahead of them, since memory takes longer to give back than sockets do to fill.
		held := max(s.relieveSockets(all), int64(len(all))*socket.ShrunkReceiveBuffer)
		s.mu.Lock()
		defer s.mu.Unlock()
		s.watching = false
		if s.watchSockets(); !s.watching {
			held = s.relieveSockets(nil)
		}
		if s.config.SocketsHold != nil {
			s.config.SocketsHold(held)
		}
	})
}

// buffered is what the kernel holds for a connection.
type buffered struct {
	*connection
	unread, unsent int64
}

// measureSockets returns nothing if few connections are held up, which spares a broker with idle ones a system call for each.
func (s *Server) measureSockets() (all []buffered) {
	s.mu.Lock()
	heldUp := 0
	for _, c := range s.bySession {
		if !c.listening.Load() || c.writer.began.Load() != 0 {
			heldUp++
		}
	}
	if heldUp > s.socketsThatFit()/2 {
		for _, c := range s.bySession {
			if c.peer.Socket != nil {
				all = append(all, buffered{connection: c})
			}
		}
	}
	s.mu.Unlock()
	for i := range all {
		all[i].unread, all[i].unsent = all[i].peer.Socket.Buffered()
	}
	return all
}

// relieveSockets acts on the heaviest virtual host's connections while more is unread than the sockets' share.
// It returns how much all sockets hold afterwards.
func (s *Server) relieveSockets(all []buffered) (held int64) {
	var unread int64
	unreadOf := map[*budget.Account]int64{}
	for _, c := range all {
		unreadOf[c.account] += c.unread
		unread += c.unread
		held += c.unread + c.unsent
	}
	if unread <= s.sockets.Size/2 {
		s.shrink(nil)
	}
	if unread <= s.sockets.Size {
		return held
	}
	// Light virtual hosts are left alone, as long as they take little together.
	all = slices.DeleteFunc(all, func(c buffered) bool { return unreadOf[c.account] <= s.sockets.Size/int64(len(unreadOf)) })
	s.shrink(all)
	spare := budget.HeapLimit(s.member.Budget().MemoryLimit()) - budget.MemoryInUse()
	if excess := min(held-spare, unread-s.sockets.Size); excess > 0 {
		slices.SortFunc(all, func(a, b buffered) int {
			return cmp.Or(cmp.Compare(unreadOf[b.account], unreadOf[a.account]), cmp.Compare(b.unread, a.unread))
		})
		held -= s.shed(all, excess)
	}
	return held
}

// shrink has what these clients send from now on wait in their own machines, and gives the others their buffers back.
func (s *Server) shrink(heavy []buffered) {
	shrunk := make(map[*socket.Conn]struct{}, len(heavy))
	for _, c := range heavy {
		if _, already := s.shrunk[c.peer.Socket]; !already {
			c.peer.Socket.ShrinkReceiveBuffer()
		}
		delete(s.shrunk, c.peer.Socket)
		shrunk[c.peer.Socket] = struct{}{}
	}
	for light := range s.shrunk {
		light.RestoreReceiveBuffer()
	}
	s.shrunk = shrunk
}

// shed drops connections in order, since what they have sent could get the process killed. None of it has been confirmed.
func (s *Server) shed(heavy []buffered, excess int64) (freed int64) {
	dropped := 0
	for _, c := range heavy {
		if freed < excess && c.unread > 0 {
			c.peer.Socket.Reset()
			go c.drop()
			freed += c.unread + c.unsent
			dropped++
		}
	}
	s.config.Logger.Warn("closing connections", "vhost", heavy[0].vhost, "count", dropped,
		"reason", "there is no memory for what so many clients have sent while they are not being read")
	return freed
}
