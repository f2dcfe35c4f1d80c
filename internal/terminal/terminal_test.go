package terminal_test

import (
	"encoding/json"
	"testing"

	"github.com/weir-dev/weir/internal/terminal"
)

func TestACellIsText(t *testing.T) {
	for text, want := range map[string]string{
		"=SUM(A1)": "'=SUM(A1)", "+1": "'+1", "-1": "'-1", "@a": "'@a", "  =1": "'  =1", "＝1": "'＝1", `"=1`: `'"=1`, "a;=1": "a;'=1",
		"\t=1": "\ufffd=1", "a\r\n=1": "a\ufffd\ufffd=1", "\x1b[2J\u009b\u202e\u2028": "\ufffd[2J\ufffd\ufffd\ufffd",
		"a-b@example.com": "a-b@example.com", "2001:db8::/64": "2001:db8::/64", "名前": "名前",
	} {
		if got := terminal.Cell(text); got != want {
			t.Errorf("%q becomes %q, want %q", text, got, want)
		}
	}
}

func TestJSONKeepsItsMeaning(t *testing.T) {
	const value = "é\x1b\x7f\u009b\u202e"
	text, _ := json.Marshal(value)
	safe := terminal.AppendJSON(nil, text)
	var back string
	if err := json.Unmarshal(safe, &back); err != nil || back != value || string(safe) != `"é\u001b\u007f\u009b\u202e"` {
		t.Errorf("%s reads as %q: %v", safe, back, err)
	}
}
