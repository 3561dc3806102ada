package cli

import (
	"context"
	"net"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"example.com/millrace/event"
)

type avroClientFlags struct {
	sendFlags
	host                 string
	port                 uint16
	filename, headerFile string
}

func newAvroClient(e *env) *cobra.Command {
	var f avroClientFlags
	cmd := &cobra.Command{
		Use:   "avro-client",
		Short: "Send lines, with the flags of flume-ng avro-client",
		Long: `Do what "millrace send" does, with the flags of flume-ng avro-client, so that a
script needs only the program's name changed.`,
		Example: `  millrace avro-client -H localhost -p 41414 -F access.log
  millrace avro-client -H localhost -p 41414 --dirname /var/spool/logs
  millrace avro-client -P client.properties -R headers.properties < access.log`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 0 {
				return usagef("unexpected argument %q: name a file with -F", args[0])
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, _ []string) error { return f.run(cmd.Context(), e) },
	}
	flags := cmd.Flags()
	flags.StringVarP(&f.host, "host", "H", "", "the `HOST` of the agent's Avro source")
	flags.Uint16VarP(&f.port, "port", "p", 0, "its `PORT`")
	flags.StringVarP(&f.file, "rpcProps", "P", "", "read client keys from a .properties `FILE`, in place of --host and --port")
	flags.StringVarP(&f.filename, "filename", "F", "", "send the lines of `FILE`, rather than of standard input")
	flags.StringVar(&f.dir, "dirname", "", "send the lines of the files in `DIR`, and add .COMPLETED to their names")
	flags.StringVarP(&f.headerFile, "headerFile", "R", "", "put the pairs in a .properties `FILE` on every event")
	f.declareRetryFor(flags)

	// flume-ng hands these to the JVM, and scripts are full of them.
	for name, shorthand := range map[string]string{"conf": "c", "classpath": "C", "plugins-path": "", "define": "D", "jvm": "X"} {
		flags.StringArrayP(name, shorthand, nil, "")
		flags.Lookup(name).Hidden = true
	}
	return cmd
}

func (f *avroClientFlags) run(ctx context.Context, e *env) error {
	switch {
	case f.dir != "" && f.filename != "":
		return usagef("give --filename or --dirname, not both")
	case f.file == "" && (f.host == "" || f.port == 0):
		return usagef("give --host and --port, or --rpcProps")
	case f.file == "":
		f.to = []string{net.JoinHostPort(strings.Trim(f.host, "[]"), strconv.Itoa(int(f.port)))}
	case f.host != "" || f.port != 0:
		e.log.Warn("--host and --port have no effect with --rpcProps")
	}

	var headers event.Headers
	if f.headerFile != "" {
		file, err := parseProperties(f.headerFile, e.log)
		if err != nil {
			return err
		}
		headers = event.New(nil, file.Properties()).Headers
	}
	var paths []string
	if f.filename != "" {
		paths = []string{f.filename}
	}
	return f.sendFlags.run(ctx, e, paths, headers)
}
