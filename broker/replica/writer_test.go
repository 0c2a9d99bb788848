package replica

import (
	"testing"

	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/raftpb"
)

// If a new version of Raft fails this, propose must give it the data after all:
// a copy taken before the data is in would be stored or sent as an empty entry.
func TestRaftSharesAProposedEntryWithEveryUser(t *testing.T) {
	const leader, prompt, late = 1, 2, 3
	storage := raft.NewMemoryStorage()
	must(t, storage.ApplySnapshot(&raftpb.Snapshot{Metadata: &raftpb.SnapshotMetadata{
		Index: new(uint64(1)), Term: new(uint64(1)), ConfState: &raftpb.ConfState{Voters: []uint64{leader, prompt, late}},
	}}))
	config := raftConfig(leader, storage, 1)
	config.PreVote = false
	node, err := raft.NewRawNode(config)
	must(t, err)

	batch, answering := []byte("a batch"), map[uint64]bool{prompt: true}
	var proposed uint64
	users := map[uint64]bool{}
	handle := func(ready raft.Ready) {
		for _, message := range ready.Messages {
			to := message.GetTo()
			for _, entry := range message.Entries {
				if entry.GetIndex() == proposed {
					users[to] = true
					if len(entry.Data) == 0 || &entry.Data[0] != &batch[0] {
						t.Errorf("a %s carries a copy of the entry, with the data %q", message.GetType(), entry.Data)
					}
				}
			}
			answer := &raftpb.Message{From: &to, To: new(uint64(leader)), Term: message.Term}
			switch kind := message.GetType(); {
			case kind == raftpb.MsgStorageAppend:
				must(t, storage.Append(message.Entries))
			case kind == raftpb.MsgVote && answering[to]:
				answer.Type = raftpb.MsgVoteResp.Enum()
			case kind == raftpb.MsgHeartbeat && answering[to]:
				answer.Type = raftpb.MsgHeartbeatResp.Enum()
			case kind == raftpb.MsgApp && answering[to]:
				answer.Type, answer.Index = raftpb.MsgAppResp.Enum(), new(message.GetIndex()+uint64(len(message.Entries)))
			}
			if answer.Type != nil {
				must(t, node.Step(answer))
			}
			for _, response := range message.Responses {
				must(t, node.Step(response))
			}
		}
	}
	settle := func() {
		for node.HasReady() {
			handle(node.Ready())
		}
	}
	must(t, node.Campaign())
	settle()

	ready, entry, err := proposeInPlace(node, batch)
	must(t, err)
	proposed = entry.GetIndex()
	handle(ready)
	settle()
	answering[late] = true
	for range config.HeartbeatTick {
		node.Tick()
	}
	settle()
	if !users[raft.LocalAppendThread] || !users[raft.LocalApplyThread] || !users[prompt] || !users[late] {
		t.Errorf("the entry went only to %v", users)
	}
}
