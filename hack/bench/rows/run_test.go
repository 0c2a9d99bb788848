package rows

import (
	"fmt"
	"slices"
	"testing"

	"github.com/warren-mq/warren/hack/bench/target"
)

func TestTheTwoReleasesTakeTheirReadingsInTurn(t *testing.T) {
	kinds := []target.Kind{target.WarrenServer{}, target.WarrenServer{First: true}, target.RabbitMQServer{}}
	var got []string
	for _, step := range Plan([]Row{{Name: "old"}, {Name: "new", New: true}}, kinds, Options{Repeats: 2}) {
		got = append(got, fmt.Sprint(step.Row.Name, " ", step.Broker(), " ", step.Repeats))
	}
	want := []string{"old warren 1", "old first 1", "old warren 1", "old first 1", "new warren 1", "new warren 1", "old rabbitmq 2", "new rabbitmq 2"}
	if !slices.Equal(got, want) {
		t.Fatalf("got %q, want %q", got, want)
	}
}
