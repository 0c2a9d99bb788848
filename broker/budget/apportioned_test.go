package budget

import "testing"

func TestMemoryThatIsMeasuredAsAWholeIsChargedToThoseWhoAddedToIt(t *testing.T) {
	b := New(Config{MemoryLimit: 1 << 30})
	heavy, light := b.Open("heavy"), b.Open("light")
	var p Apportioned
	expect := func(whole, ofHeavy, ofLight int64) {
		t.Helper()
		p.Charge(Cache, whole)
		if heavy.Holds(Cache) != ofHeavy || light.Holds(Cache) != ofLight {
			t.Fatalf("of %d bytes they pay for %d and %d", whole, heavy.Holds(Cache), light.Holds(Cache))
		}
	}
	p.Blame(light, 5000)
	expect(0, 0, 0)
	p.Blame(heavy, 3000)
	p.Blame(light, 1000)
	expect(400, 300, 100)
	p.Blame(heavy, 1)
	expect(800, 700, 100)
	p.Blame(light, 1)
	expect(400, 350, 50)
	expect(0, 0, 0)
}
