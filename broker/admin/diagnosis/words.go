package diagnosis

import (
	"fmt"
	"math"
	"strconv"
	"time"

	"github.com/warren-mq/warren/broker/queue"
)

func count(n int64, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return strconv.FormatInt(n, 10) + " " + noun + "s"
}

func rate(perSecond float64) string {
	if perSecond >= 10 {
		return fmt.Sprintf("%.0f/s", perSecond)
	}
	return strconv.FormatFloat(math.Round(perSecond*10)/10, 'f', -1, 64) + "/s"
}

func seconds(n int64) string {
	const longest = 1000 * 24 * 3600
	return (time.Duration(min(n, longest)) * time.Second).String()
}

// fate says what becomes of a message that dies in the queue.
func (f Facts) fate() string {
	switch {
	case f.DeadLetter == nil:
		return "are discarded, since it has no dead-letter exchange"
	case f.DeadLetter.Exchange == "":
		return "go to the default exchange"
	default:
		return "go to exchange '" + f.DeadLetter.Exchange + "'"
	}
}

func (f Facts) overflowText() string {
	text := fmt.Sprintf("It is at its length limit, and pushes out its oldest messages at %s. They %s.", rate(f.Overflowed), f.fate())
	if f.Overflow != queue.DropHead {
		text = "It is at its length limit, and refuses messages at " + rate(f.Overflowed) + "."
	}
	return text + f.noConsumerText()
}

func (f Facts) noConsumerText() string {
	if f.Counts.Consumers > 0 {
		return ""
	}
	return " It has no consumer."
}

func (f Facts) expiryText() string {
	return fmt.Sprintf("Messages expire at %s. They %s.%s", rate(f.Expired), f.fate(), f.noConsumerText())
}

func (f Facts) delayText() string {
	return fmt.Sprintf("It has no consumer. Its messages wait until they expire, and then %s.", f.fate())
}

func (f Facts) rejectionText() string {
	return fmt.Sprintf("Consumers give up on messages at %s, and finish %s. Those %s.", rate(f.Rejected), rate(f.Finished), f.fate())
}

func (f Facts) waitingText() string {
	return fmt.Sprintf("%s cannot leave: %s.", count(f.Counts.Waiting, "dead letter"), f.WaitingReason)
}

func (f Facts) blockedText() string {
	return f.stuckText() + " Publishers are blocked, since the broker is " + f.Blocked.String() + ", and a blocked connection cannot acknowledge."
}

func (f Facts) stuckText() string {
	stuck, pause := f.Stuck, seconds(f.Stuck.Longest/1000)
	held := count(stuck.Unacked, "message")
	switch {
	case stuck.Consumers == 0:
		return fmt.Sprintf("Nobody has settled %s for %s, taken by basic.get or by a cancelled consumer.", held, pause)
	case stuck.Unacked == 0:
		return fmt.Sprintf("%d of its %s stopped reading up to %s ago.", stuck.Consumers, count(f.Counts.Consumers, "consumer"), pause)
	case f.Counts.Consumers == 1:
		return fmt.Sprintf("Its consumer holds %s, and has acknowledged nothing for %s.", held, pause)
	case stuck.Consumers == 1:
		return fmt.Sprintf("One of its %d consumers holds %s, and has acknowledged nothing for %s.", f.Counts.Consumers, held, pause)
	default:
		return fmt.Sprintf("%d of its %d consumers hold %s, and have acknowledged nothing for up to %s.", stuck.Consumers, f.Counts.Consumers, held, pause)
	}
}

// stuckGroupText names no key, since a diagnosis needs no right to read the queue.
func (f Facts) stuckGroupText() string {
	stuck := f.Stuck.Groups
	text := fmt.Sprintf("It has %s held back in %s, whose first message has been unfinished for up to %s.",
		count(stuck.Behind, "message"), count(stuck.Count, "group"), seconds(stuck.Longest/1000))
	if f.grows() {
		text += " " + f.growthText()
	}
	return text
}

func (f Facts) retryText() string {
	waiting := "It holds back " + count(f.retrying(), "message") + " for another attempt."
	if f.Requeued == 0 {
		return waiting
	}
	text := fmt.Sprintf("Consumers give messages back at %s, and finish %s.", rate(f.Requeued), rate(f.Finished))
	if f.retrying() > 0 {
		text += " " + waiting
	}
	return text
}

func (f Facts) growthText() string {
	return fmt.Sprintf("It grows by %s: messages arrive at %s, and consumers finish %s.", rate(f.Growth), rate(f.Arrived), rate(f.Finished))
}

func (f Facts) drainText() string {
	if f.Growth >= 0 {
		return "Consumers are at work on its " + count(f.Counts.Held(), "message") + "."
	}
	return fmt.Sprintf("It shrinks by %s, and will be empty in about %s.", rate(-f.Growth), seconds(f.emptyIn()))
}

func (f Facts) steadyText() string {
	text := "Consumers keep up, and finish " + rate(f.Finished) + "."
	if f.backlogged() {
		text += " It holds " + count(f.Counts.Held(), "message") + "."
	}
	return text
}
