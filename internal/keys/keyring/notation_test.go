package keyring_test

import (
	"fmt"
	"strings"
	"time"

	"github.com/voidkeys/voidkeys/internal/keys/keyring"
)

// The tables write a time as its distance from epoch, and a key as "ID FROM UNTIL" followed by any of
// "keyless", "revoked" and "unannounced".

const day = 24 * time.Hour

var epoch = time.Date(2026, time.May, 29, 0, 0, 0, 0, time.UTC)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func at(offset string) time.Time { return epoch.Add(must(keyring.ParseDuration(offset))) }

func offset(t time.Time) string { return keyring.FormatDuration(t.Sub(epoch)) }

// policy reads "LIFETIME RENEW-BEFORE LEAD MAX-AGE".
func policy(text string) keyring.Policy {
	field := func(i int) keyring.Duration {
		return keyring.Duration(must(keyring.ParseDuration(strings.Fields(text)[i])))
	}
	return keyring.Policy{KeyLifetime: field(0), RenewBefore: field(1), PublishLead: field(2), KeysMaxAge: field(3)}
}

func ring(keys ...string) keyring.Ring {
	r := keyring.Ring{Project: "void", Policy: keyring.DefaultPolicy(), Time: epoch}
	for _, text := range keys {
		f := strings.Fields(text)
		k := keyring.Key{ID: f[0], Public: []byte(f[0]), Wrapped: []byte("wrapped"), ValidFrom: at(f[1]), ValidUntil: at(f[2]), CreatedAt: epoch}
		if strings.Contains(text, "revoked") {
			k.RevokedAt, k.Wrapped = epoch, nil
		}
		if strings.Contains(text, "keyless") {
			k.Wrapped = nil
		}
		r.Keys = append(r.Keys, k)
	}
	return r
}

func describe(r keyring.Ring) []string {
	var keys []string
	for _, k := range r.Keys {
		text := fmt.Sprintf("%s %s %s", k.ID, offset(k.ValidFrom), offset(k.ValidUntil))
		switch revoked := !k.RevokedAt.IsZero(); {
		case revoked && k.Wrapped != nil:
			text += " revoked, but with its private half"
		case revoked:
			text += " revoked"
		case k.Wrapped == nil:
			text += " keyless"
		}
		if k.Unannounced {
			text += " unannounced"
		}
		keys = append(keys, text)
	}
	return keys
}

func filled(o keyring.Outcome) keyring.Outcome { return o.Fill([]byte("public"), []byte("wrapped")) }

// run performs a step such as "400d rotate" or "1h revoke A".
func run(r keyring.Ring, step string) keyring.Outcome {
	f := strings.SplitN(step, " ", 3)
	now := at(f[0])
	switch f[1] {
	case "if-due":
		return filled(r.RotateIfDue(now))
	case "rotate":
		return filled(r.Rotate(now))
	case "rotate-now":
		return filled(r.RotateNow(now))
	case "revoke", "revoke-without-kms":
		return filled(must(r.Revoke(f[2], "stolen", now, f[1] == "revoke")))
	case "policy":
		return keyring.Outcome{Ring: must(r.SetPolicy(policy(f[2]), now))}
	}
	panic("unknown step " + step)
}
