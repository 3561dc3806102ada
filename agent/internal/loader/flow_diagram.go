package loader

import (
	"fmt"
	"io"
	"strings"

	"example.com/millrace/agent/internal/console"
)

// Draw writes the flow as plain text, with no configuration value in it:
//
//	agent a1
//	  source r1 (netcat)
//	    | interceptor i1 (timestamp)
//	    `-> channel c1
//	  channel c1 (memory)
//	    `-> sink k1 (logger)
func (p *Plan) Draw(w io.Writer) error {
	var d drawing
	d.line("agent %s", p.Agent)
	for _, source := range p.Sources {
		d.line("  source %s (%s)", source.Name, source.Type)
		for _, interceptor := range source.Interceptors {
			d.line("    | interceptor %s (%s)", interceptor.Name, interceptor.Type)
		}
		if len(source.Channels) > 1 || source.Selector.Type != p.defaultSelector {
			d.line("    | selector (%s)", source.Selector.Type)
		}
		d.arrows("channel", source.Channels)
	}
	drains := map[string][]string{}
	for _, group := range p.Groups {
		for _, sink := range group.Sinks {
			label := fmt.Sprintf("%s (%s)", sink.Name, sink.Type)
			if group.Name != "" {
				label += fmt.Sprintf(" in group %s (%s)", group.Name, group.Type)
			}
			drains[sink.Channel] = append(drains[sink.Channel], label)
		}
	}
	for _, channel := range p.Channels {
		d.line("  channel %s (%s)", channel.Name, channel.Type)
		d.arrows("sink", drains[channel.Name])
	}
	_, err := io.WriteString(w, d.String())
	return err
}

type drawing struct{ strings.Builder }

func (d *drawing) line(format string, args ...any) {
	d.WriteString(console.Escape(fmt.Sprintf(format, args...)) + "\n")
}

func (d *drawing) arrows(noun string, targets []string) {
	for i, target := range targets {
		joint := "|"
		if i == len(targets)-1 {
			joint = "`"
		}
		d.line("    %s-> %s %s", joint, noun, target)
	}
}
