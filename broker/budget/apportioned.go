package budget

// Apportioned charges accounts for memory that can be measured only as a whole.
// The zero value is ready. It is for one goroutine.
type Apportioned struct {
	blamed, charged map[*Account]int64
}

// Blame notes that an account may have added that much since the last Charge.
func (p *Apportioned) Blame(a *Account, bytes int64) {
	if bytes <= 0 {
		return
	}
	if p.blamed == nil {
		p.blamed, p.charged = map[*Account]int64{}, map[*Account]int64{}
	}
	p.blamed[a] += bytes
}

// Charge takes the new whole. A rise is shared among the accounts that were blamed, and a fall among those that pay.
func (p *Apportioned) Charge(kind Kind, whole int64) {
	defer clear(p.blamed)
	change, weights := whole-sum(p.charged), p.blamed
	if change < 0 {
		weights = p.charged
	}
	left := sum(weights)
	for a, weight := range weights {
		share := change
		if weight < left {
			share = int64(float64(change) * float64(weight) / float64(left))
		}
		if whole == 0 {
			share = -p.charged[a]
		}
		change, left = change-share, left-weight
		a.Charge(kind, share)
		p.charged[a] += share
		if p.charged[a] == 0 {
			delete(p.charged, a)
		}
	}
}

func sum(bytes map[*Account]int64) (total int64) {
	for _, n := range bytes {
		total += n
	}
	return total
}
