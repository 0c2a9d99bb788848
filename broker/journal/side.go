package journal

// Around a planned change of leader, a lane's transient messages are kept in the log, in side lanes,
// and their ids in side sets. Those are named by bits that no queue's number reaches.
// They came with Level2, and are part of the on-disk format.

// Sides is how many side lanes a lane can have. They are numbered from 1.
const Sides = 7

const (
	sideShift = 60
	sideSet   = 1 << 52
)

// Side names one of the lane's side lanes.
func (l LaneID) Side(side int) LaneID { return l | LaneID(side)<<sideShift }

// Main is the reverse of Side. The side is 0 for a lane that is not a side lane.
func (l LaneID) Main() (main LaneID, side int) {
	return l &^ (Sides << sideShift), int(l >> sideShift & Sides)
}

// Side names the set's side set.
func (s IDSet) Side() IDSet { return IDSet{s.Queue | sideSet, s.Kind} }

// Main is the reverse of Side.
func (s IDSet) Main() (main IDSet, isSide bool) {
	return IDSet{s.Queue &^ sideSet, s.Kind}, s.Queue&sideSet != 0
}
