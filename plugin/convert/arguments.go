package convert

import (
	"cmp"
	"fmt"
	"math"
	"strconv"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/warren-mq/warren/api/v1alpha1"
	"github.com/warren-mq/warren/broker/wire"
)

// arguments loses each argument as it becomes a field. One that fits no field stays as it is.
type arguments struct{ table wire.Table }

func (a *arguments) text(name string) (string, bool) {
	value, _ := a.table.Get(name)
	if value.Kind != wire.KindString {
		return "", false
	}
	a.table = a.table.Without(name)
	return string(value.Data), true
}

func (a *arguments) number(name string, least, most int64) (int64, bool) {
	value, _ := a.table.Get(name)
	n, ok := value.Int()
	if !ok || n < least || n > most {
		return 0, false
	}
	a.table = a.table.Without(name)
	return n, true
}

func (a *arguments) duration(name string, least int64) v1alpha1.Duration {
	const day = 24 * 60 * 60 * 1000
	milliseconds, ok := a.number(name, least, 9999*day)
	if !ok {
		return ""
	}
	var text string
	for _, unit := range []struct {
		name string
		size int64
	}{{"d", day}, {"h", day / 24}, {"m", 60_000}, {"s", 1000}, {"ms", 1}} {
		if milliseconds >= unit.size {
			text, milliseconds = fmt.Sprint(text, milliseconds/unit.size, unit.name), milliseconds%unit.size
		}
	}
	return v1alpha1.Duration(cmp.Or(text, "0s"))
}

func (a *arguments) rest() *runtime.RawExtension {
	if len(a.table) == 0 {
		return nil
	}
	raw, _ := a.table.Sorted().MarshalJSON() // It came from JSON.
	return &runtime.RawExtension{Raw: raw}
}

func (a *arguments) liftInto(spec *v1alpha1.QueueSpec) {
	spec.MessageTTL = a.duration("x-message-ttl", 0)
	spec.DeduplicationWindow = a.duration("x-deduplication-window", 1)
	if exchange, ok := a.text("x-dead-letter-exchange"); ok {
		spec.DeadLetter = &v1alpha1.DeadLetter{Exchange: v1alpha1.ShortString(exchange)}
		if key, ok := a.text("x-dead-letter-routing-key"); ok {
			spec.DeadLetter.RoutingKey = new(v1alpha1.ShortString(key))
		}
	}
	a.liftLimits(spec)
	// A negative limit is RabbitMQ's way to say that there is none.
	if limit, ok := a.number("x-delivery-limit", math.MinInt64, 1e9); ok && limit >= 0 {
		spec.DeliveryLimit = new(int32(limit))
	}
	if levels, ok := a.number("x-max-priority", 1, 255); ok {
		spec.MaxPriority = new(int32(levels))
	}
	if value, _ := a.table.Get("x-single-active-consumer"); value.Kind == wire.KindBool {
		spec.SingleActiveConsumer, _ = value.Bool()
		a.table = a.table.Without("x-single-active-consumer")
	}
	if kind, _ := a.table.Get("x-delayed-retry-type"); string(kind.Data) == "all" {
		if shortest := a.duration("x-delayed-retry-min", 1); shortest != "" {
			spec.Retry = &v1alpha1.Retry{MinDelay: shortest, MaxDelay: a.duration("x-delayed-retry-max", 1)}
			a.table = a.table.Without("x-delayed-retry-type")
		}
	}
}

func (a *arguments) liftLimits(spec *v1alpha1.QueueSpec) {
	_, limitsLength := a.table.Get("x-max-length")
	_, limitsBytes := a.table.Get("x-max-length-bytes")
	if length, ok := a.number("x-max-length", 0, 1e12); ok {
		spec.MaxLength = &length
	}
	if bytes, ok := a.number("x-max-length-bytes", 0, 1<<49); ok {
		// A suffix is taken only with six digits or fewer.
		if spec.MaxBytes = v1alpha1.ByteSize(resource.NewQuantity(bytes, resource.BinarySI).String()); len(spec.MaxBytes) > 7 {
			spec.MaxBytes = v1alpha1.ByteSize(strconv.FormatInt(bytes, 10))
		}
	}
	overflow, _ := a.text("x-overflow")
	spec.Overflow = v1alpha1.Overflow(overflow)
	if overflow == "" && (limitsLength || limitsBytes) {
		spec.Overflow = v1alpha1.OverflowDropHead
	} else if spec.Overflow == v1alpha1.OverflowRejectPublishDLX && spec.DeadLetter == nil {
		spec.Overflow = v1alpha1.OverflowRejectPublish
	}
}
