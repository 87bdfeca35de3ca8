package egress

import "testing"

func TestShortHeaderValuesGarbleNoReplyAndSecretsStayHidden(t *testing.T) {
	secrets := []string{"2", "prod", "Pin 4821", "Bearer abc2def456ghi"}
	for reply, want := range map[string]string{
		"1200 of version 2":           "1200 of version 2",
		"production, not reprod":      "production, not reprod",
		"env=prod;":                   "env=[hidden];",
		"4821 is wrong, 148210 too":   "[hidden] is wrong, 148210 too",
		`Pin%204821 Pin\u00204821`:    `Pin%20[hidden] Pin\u0020[hidden]`,
		"bad tokenabc2def456ghiagain": "bad token[hidden]again",
	} {
		if got := sanitize(reply, secrets); got != want {
			t.Errorf("%q became %q, want %q", reply, got, want)
		}
	}
}
