package ledger_test

import (
	"bytes"
	"slices"
	"strings"
	"testing"

	"github.com/voidkeys/voidkeys/internal/ledger"
	"github.com/voidkeys/voidkeys/internal/ledger/proof"
	. "github.com/voidkeys/voidkeys/internal/testenv/storetest"
)

// withoutLastLine takes the post-quantum signature off a note.
func withoutLastLine(signed string) string {
	return signed[:strings.LastIndex(strings.TrimSuffix(signed, "\n"), "\n")+1]
}

func TestPostQuantumKeyTrustsOnlyItsOwnSignatures(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		ctx, l := t.Context(), s.Open().Ledger
		info := Must(l.Info(ctx))
		short, pq := Must(proof.ParseKey(info.Key)), Must(proof.ParseKey(info.PQKey))
		signed := string(Must(l.Checkpoint(ctx)))
		if other := Must(s.Open().Ledger.Checkpoint(ctx)); string(other) != signed {
			t.Error("two processes sign one tree differently, so each would rewrite the other's mirror")
		}
		text, signatures, _ := strings.Cut(signed, "\n\n")
		onlyPQ := text + "\n\n" + strings.TrimPrefix(signed, withoutLastLine(signed))
		for name, c := range map[string]struct {
			checkpoint string
			short, pq  bool
		}{
			"as served":                {signed, true, true},
			"as sent to a witness":     {string(Must(l.GrowthSince(ctx, 0)).Checkpoint), true, false},
			"only Ed25519":             {withoutLastLine(signed), true, false},
			"only ML-DSA":              {onlyPQ, false, true},
			"another size":             {strings.Replace(signed, "\n", "\n1", 1), false, false},
			"an extension line":        {text + "\nextra\n\n" + signatures, false, false},
			"an extension, and ML-DSA": {strings.Replace(onlyPQ, "\n\n", "\nextra\n\n", 1), false, false},
		} {
			shortErr, pqErr := short.CheckCheckpoint([]byte(c.checkpoint)), pq.CheckCheckpoint([]byte(c.checkpoint))
			if (shortErr == nil) != c.short || (pqErr == nil) != c.pq {
				t.Errorf("%s: the short key says %v, and the post-quantum key %v", name, shortErr, pqErr)
			}
		}
	})
}

func TestPostQuantumKeyFollowsOnlyHandoversThatItSigned(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		ctx := t.Context()
		first := Must(s.Open().Ledger.Info(ctx))
		check(t, s.Store.Write(ctx, ledger.Rename))
		check(t, s.Store.Write(ctx, ledger.Rename))
		l := s.Open().Ledger
		handovers, signed := ledger.Handovers(Must(l.Info(ctx)).Previous), Must(l.Checkpoint(ctx))
		short, pq := Must(proof.ParseKey(first.Key)), Must(proof.ParseKey(first.PQKey))
		check(t, pq.Following(handovers).CheckCheckpoint(signed))
		if pq.Following(handovers).CheckCheckpoint([]byte(withoutLastLine(string(signed)))) == nil {
			t.Error("a handover led to an Ed25519 key")
		}
		for i := range handovers {
			weakened := slices.Clone(handovers)
			weakened[i] = withoutLastLine(weakened[i])
			check(t, short.Following(weakened).CheckCheckpoint(signed))
			if pq.Following(weakened).CheckCheckpoint(signed) == nil {
				t.Errorf("handover %d was followed on its Ed25519 signature", i)
			}
		}
	})
}

func TestLedgerKeyIsReadAsPeoplePasteIt(t *testing.T) {
	Each(t, func(t *testing.T, s *Fixture) {
		info := Must(s.Open().Ledger.Info(t.Context()))
		for _, key := range []string{info.Key, info.PQKey} {
			wrapped := func(between string) string {
				return string(bytes.Join(slices.Collect(slices.Chunk([]byte(key), 30)), []byte(between)))
			}
			for i, text := range []string{
				"\ufeff" + key + "\r\n", wrapped("\r\n"), wrapped(" "), wrapped("\\\n  "), wrapped("\u00a0"),
				"The key is\n> " + wrapped("\n> ") + "\nRegards", `"pqKey": "` + key + `",`, strings.ReplaceAll(key, "+", `\u002B`),
			} {
				if got, err := proof.ParseKey(text); err != nil || got.String() != key {
					t.Errorf("form %d of %.60s: %v", i, key, err)
				}
			}
			swapped := key[:60] + strings.Map(func(r rune) rune { return r ^ 1 }, key[60:61]) + key[61:]
			for i, text := range []string{"", key[1:], key[:len(key)-4], swapped, info.Key + "\n" + info.PQKey} {
				if _, err := proof.ParseKey(text); err == nil {
					t.Errorf("slip %d in %.60s passes", i, key)
				}
			}
		}
	})
}
