package cli

import (
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"example.com/millrace/agent/internal/loader"
	"example.com/millrace/agent/plan"
)

// addCompletions tells shells what may follow each flag of cmd and of the
// commands below it. The placeholder in a flag's help says what it takes.
func addCompletions(cmd *cobra.Command) {
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		complete := cobra.NoFileCompletions
		switch placeholder, _ := pflag.UnquoteUsage(flag); {
		case placeholder == "FILE":
			return // shells offer files by default
		case placeholder == "DIR":
			complete = cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs)
		case strings.Contains(placeholder, "|"):
			complete = cobra.FixedCompletions(strings.Split(placeholder, "|"), cobra.ShellCompDirectiveNoFileComp)
		case flag.Name == "name":
			complete = completeAgent
		}
		_ = cmd.RegisterFlagCompletionFunc(flag.Name, complete) // it fails only for a flag that has its own
	})
	for _, child := range cmd.Commands() {
		addCompletions(child)
	}
}

// completeAgent offers the agents in the files that -f has named so far.
func completeAgent(cmd *cobra.Command, _ []string, _ string) ([]cobra.Completion, cobra.ShellCompDirective) {
	files, _ := cmd.Flags().GetStringArray("conf-file")
	return loader.Agents(plan.Options{Files: files}), cobra.ShellCompDirectiveNoFileComp
}
