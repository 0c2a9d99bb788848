package report

import (
	"fmt"
	"html"
	"slices"
	"strings"

	"github.com/warren-mq/warren/hack/bench/results"
	"github.com/warren-mq/warren/hack/bench/rows"
	"github.com/warren-mq/warren/hack/bench/target"
)

const (
	chartWidth = 1000
	barsLeft   = 450
	barsWidth  = 400
	chartTop   = 64
	lineHeight = 36
	barHeight  = 13
)

const chartStyle = `<style>
  text { font: 13px system-ui, sans-serif; fill: #1f2328 }
  .page { fill: #fff } .warren { fill: #0b7a6b } .rabbitmq { fill: #a8b1ba }
  .small { font-size: 11px } .strong { font-weight: 600 } .end { text-anchor: end }
  @media (prefers-color-scheme: dark) {
    text { fill: #e6edf3 } .page { fill: #0d1117 } .warren { fill: #2fc4ad } .rabbitmq { fill: #59636e }
  }
</style>
`

// Chart is an SVG picture of the rates in the groups "real", "rates" and "cluster", as multiples of RabbitMQ's.
func Chart(file *results.File) string {
	var lines []line
	longest := 1.0
	for _, group := range rows.Groups() {
		for _, line := range linesOf(group, file) {
			if ratio, ok := line.ratio(target.RabbitMQ); ok && line.Unit == rows.PerSecond && slices.Contains([]string{"real", "rates", "cluster"}, group.Name) {
				lines, longest = append(lines, line), max(longest, ratio)
			}
		}
	}
	var svg strings.Builder
	fmt.Fprintf(&svg, `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 %d %d" role="img">`+"\n", chartWidth, chartTop+lineHeight*len(lines)+8)
	svg.WriteString("<title>Warren's rates as multiples of RabbitMQ's</title>\n" + chartStyle)
	svg.WriteString(`<rect class="page" width="100%" height="100%"/>` + "\n")
	svg.WriteString(`<text class="strong" x="16" y="32">Rates, with RabbitMQ's as the unit of length</text>` + "\n")
	bar(&svg, target.Warren, barsLeft, 21, barHeight, "Warren")
	bar(&svg, target.RabbitMQ, barsLeft+90, 21, barHeight, "RabbitMQ")
	for index, line := range lines {
		top := chartTop + index*lineHeight
		ratio, _ := line.ratio(target.RabbitMQ)
		warren, _ := line.median(target.Warren)
		rabbit, _ := line.median(target.RabbitMQ)
		fmt.Fprintf(&svg, `<text class="end" x="%d" y="%d">%s</text>`+"\n", barsLeft-10, top+barHeight+4, html.EscapeString(line.Title))
		bar(&svg, target.Warren, barsLeft, top, barsWidth*ratio/longest, number(ratio)+"× · "+number(warren.Value)+"/s")
		bar(&svg, target.RabbitMQ, barsLeft, top+barHeight+1, barsWidth/longest, number(rabbit.Value)+"/s")
	}
	svg.WriteString("</svg>\n")
	return svg.String()
}

func bar(svg *strings.Builder, broker string, left, top int, length float64, label string) {
	fmt.Fprintf(svg, `<rect class="%s" x="%d" y="%d" width="%.1f" height="%d" rx="2"/>`, broker, left, top, length, barHeight)
	fmt.Fprintf(svg, `<text class="small" x="%.1f" y="%d">%s</text>`+"\n", float64(left)+length+6, top+barHeight-2, label)
}
