package stats

import "testing"

func TestAMeterAveragesThreeRoundsAndRestsWhenNothingChanges(t *testing.T) {
	var m meter
	for round, step := range []struct {
		published, ready int64
		in, growth       float64
	}{{6, 6, 1, 1}, {18, 0, 3, 0}, {18, 0, 3, 0}, {18, 0, 2, -1}, {18, 0, 0, 0}} {
		rate := m.update(round+1, 6, Values{In: step.published, Ready: step.ready})
		if rate[In] != step.in || rate[Ready] != step.growth {
			t.Errorf("round %d: %v", round+1, rate)
		}
	}
	if m.past != nil {
		t.Error("an idle meter keeps its past")
	}
}
