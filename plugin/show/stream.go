package show

import (
	"fmt"
	"io"
	"text/tabwriter"

	"github.com/warren-mq/warren/broker/control"
)

// Stream writes a stream's offsets and positions.
func Stream(out io.Writer, stream *control.Stream) {
	if stream.FirstOffset == stream.NextOffset {
		fmt.Fprintf(out, "It is empty, and the next message gets offset %d.\n", stream.NextOffset)
	} else {
		fmt.Fprintf(out, "It holds offsets %d to %d.\n", stream.FirstOffset, stream.NextOffset-1)
	}
	if len(stream.Positions) == 0 {
		fmt.Fprintln(out, "No consumer has given a name, so none has a position.")
		return
	}
	table := tabwriter.NewWriter(out, 0, 0, 3, ' ', 0)
	fmt.Fprintln(table, "\nCONSUMER\tOFFSET\tLAG\tRUNNING")
	for _, p := range stream.Positions {
		fmt.Fprintf(table, "%s\t%d\t%d\t%d", Text(p.Name), p.Offset, p.Lag, p.Consumers)
		if missed := stream.FirstOffset - p.Offset; missed > 0 {
			fmt.Fprintf(table, "\tretention has removed %s before it acknowledged them", Count(missed, "message"))
		}
		fmt.Fprintln(table)
	}
	_ = table.Flush() // As with the other lines, there is nowhere to report that the output has failed.
}
