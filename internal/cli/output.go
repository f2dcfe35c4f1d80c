package cli

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/weir-dev/weir/internal/terminal"
)

const (
	outputText = "text"
	outputJSON = "json"
	outputCSV  = "csv"
)

// outputFormat is the value of a command's -o flag.
type outputFormat struct {
	chosen  string
	allowed []string
}

func addOutputFlag(cmd *cobra.Command) *outputFormat {
	f := &outputFormat{outputText, []string{outputText, outputJSON}}
	cmd.Flags().VarP(f, "output", "o", f.choices())
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("output", func(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
		return f.allowed, cobra.ShellCompDirectiveNoFileComp
	}))
	return f
}

// allow adds a format that the command writes by itself.
func (f *outputFormat) allow(cmd *cobra.Command, format string) {
	f.allowed = append(f.allowed, format)
	cmd.Flags().Lookup("output").Usage = f.choices()
}

func (f *outputFormat) choices() string {
	last := len(f.allowed) - 1
	return strings.Join(f.allowed[:last], ", ") + " or " + f.allowed[last]
}

func (f *outputFormat) is(format string) bool { return f.chosen == format }

func (f *outputFormat) String() string { return f.chosen }

func (*outputFormat) Type() string { return "format" }

func (f *outputFormat) Set(value string) error {
	if f.chosen = value; !slices.Contains(f.allowed, value) {
		return errors.New("must be " + f.choices())
	}
	return nil
}

// report is a command's result. Its JSON form is an interface that scripts rely on.
type report interface {
	writeText(w io.Writer)
}

func (f *outputFormat) write(w io.Writer, r report) error {
	if f.is(outputText) {
		r.writeText(w)
		return nil
	}
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	if err := encoder.Encode(r); err != nil {
		return err
	}
	_, err := w.Write(terminal.AppendJSON(nil, text.Bytes()))
	return err
}
