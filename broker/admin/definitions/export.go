package definitions

import (
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"strings"

	"github.com/warren-mq/warren/broker/wire"
)

// Product is the product_name of Warren's own exports.
const Product = "Warren"

// maxPatternBytes keeps an exported pattern well inside what either broker compiles.
const maxPatternBytes = 900

// UnfoldPolicies writes what the file's queues and exchanges took from policies
// as policies again, each naming exactly its objects. The file then means the
// same to RabbitMQ and to Warren.
func (f *File) UnfoldPolicies() error {
	u := unfolder{open: map[string]int{}, taken: map[[2]string]int{}}
	for _, q := range f.Queues {
		if err := u.add(q.VHost, q.Name, "queues", q.Folded); err != nil {
			return err
		}
	}
	for _, e := range f.Exchanges {
		if err := u.add(e.VHost, e.Name, "exchanges", e.Folded); err != nil {
			return err
		}
	}
	f.Policies = make([]Policy, len(u.policies))
	for i, p := range u.policies {
		p.Pattern = "^(" + p.Pattern + ")$"
		f.Policies[i] = p
	}
	return nil
}

type unfolder struct {
	policies []Policy
	open     map[string]int    // the policy that takes the next name, by its settings
	taken    map[[2]string]int // how often a name is used in a virtual host
}

func (u *unfolder) add(vhost, name, applyTo string, folded Folded) error {
	if len(folded.Overrides) == 0 {
		return nil
	}
	p := Policy{VHost: vhost, Name: cmp.Or(folded.Policy, "imported"), ApplyTo: applyTo}
	for _, field := range folded.Overrides {
		p.Definition = append(p.Definition, wire.Field{Name: strings.TrimPrefix(field.Name, "x-"), Value: field.Value})
	}
	settings, err := json.Marshal(p)
	if err != nil {
		return err
	}
	p.Pattern = regexp.QuoteMeta(name)
	if i, ok := u.open[string(settings)]; ok && len(u.policies[i].Pattern)+len(p.Pattern) < maxPatternBytes {
		u.policies[i].Pattern += "|" + p.Pattern
		return nil
	}
	for base := p.Name; u.taken[[2]string{vhost, p.Name}] > 0; {
		u.taken[[2]string{vhost, base}]++
		p.Name = fmt.Sprintf("%s-%d", base, u.taken[[2]string{vhost, base}])
	}
	u.taken[[2]string{vhost, p.Name}] = 1
	u.open[string(settings)] = len(u.policies)
	u.policies = append(u.policies, p)
	return nil
}
