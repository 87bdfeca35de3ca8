package secret

import (
	"bytes"
	"fmt"
	"log/slog"
	"strings"
	"testing"
)

func TestSecretNeverPrints(t *testing.T) {
	v := Text("hunter2")
	holder := struct{ Exported, unexported Value }{v, v}
	var out bytes.Buffer
	for _, verb := range []string{"%v", "%+v", "%#v", "%s", "%x", "%q"} {
		fmt.Fprintf(&out, verb, holder)
	}
	slog.New(slog.NewJSONHandler(&out, nil)).Info("", "value", v, "holder", holder)
	for _, leak := range []string{"hunter2", "68756e74", "104 117 110", "0x68, 0x75"} {
		if strings.Contains(out.String(), leak) {
			t.Errorf("output holds the secret as %q: %s", leak, &out)
		}
	}
	if got := string(v.Reveal()); got != "hunter2" {
		t.Errorf("Reveal = %q", got)
	}
}
