package wire_test

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"reflect"
	"strings"
	"testing"
	"time"
	"unicode"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/voidkeys/voidkeys/internal/keys/keyring"
	"github.com/voidkeys/voidkeys/internal/wire"
)

func FuzzSnapshotDecodesAsTheStandardLibraryDoes(f *testing.F) {
	for _, seed := range []string{
		``, `aGVsbG8=`, `aGVsbG8`, `aGVsbG9=`, `AA==AA==`, `-_-_`, `\/\/\/+AAAAAAAAAAAAAAAA\r\nAAAAAAAA\u0041A=\n=\n`, `\ud83d\ude42`,
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, content string) {
		quoted := jsontext.Value(`"` + content + `"`)
		var text string
		if !quoted.IsValid() || json.Unmarshal(quoted, &text) != nil {
			return // callers pass only what a JSON decoder has read
		}
		want, wantErr := base64.StdEncoding.DecodeString(text)
		got, err := wire.DecodeSnapshot(quoted)
		if (err == nil) != (wantErr == nil) || err == nil && !reflect.DeepEqual(got, wire.SnapshotOf(want)) {
			t.Errorf("got %q (%v), want %q (%v)", got.Bytes(), err, want, wantErr)
		}
		if string(quoted) != `"`+content+`"` {
			t.Errorf("the request was overwritten with %q", quoted)
		}
	})
}

func FuzzAdoptedKeyListIsPublishedWhole(f *testing.F) {
	other := strings.NewReplacer(`"a"`, `"b"`, "11qY", "22qY", "2026-05", "2025-05").Replace(savedKey)
	open := strings.Replace(savedKey, `"2027-05-29T00:00:00Z"`, "null", 1)
	for _, seed := range []string{
		savedList,
		"\ufeff" + savedList + "\r\n",
		`{"keys":[` + open + `,` + other + `]}`,
		`{"active":"a","keys":[` + open + `],"revoked":[{"revokedAt":"2026-01-01 10:00:00.5+0100","reason":"<\u0000>",` + other[1:] + `]}`,
		`{"keys":[` + strings.Replace(savedKey, "2027-05-29T00:00:00Z", "9999-12-31T23:59:59-01:00", 1) + `]}`,
		`{"keys":[` + strings.Replace(open, "2026-05-29T00:00:00Z", "9999-12-31T23:59:59Z", 1) + `]}`,
		`{"keys":[{"keyId":7}]}`,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, saved []byte) {
		list, err := wire.ParseKeyList(saved)
		if err != nil {
			if strings.ContainsFunc(err.Error(), unicode.IsControl) || len(err.Error()) > 500 {
				t.Errorf("the error %q is not fit for a terminal", err)
			}
			return
		}
		for _, signer := range []string{list.Active, ""} {
			checkAdoption(t, list, signer)
		}
	})
}

func checkAdoption(t *testing.T, list wire.KeyList, signer string) {
	now := time.Date(2026, time.June, 15, 10, 0, 0, 0, time.UTC)
	var given keyring.Ring
	for _, k := range append(list.Keys, list.Revoked...) {
		given.Keys = append(given.Keys, keyring.Key{
			ID: k.ID, Public: k.Public, ValidFrom: k.ValidFrom, ValidUntil: k.ValidUntil, RevokedAt: k.RevokedAt, Reason: k.Reason,
		})
	}
	outcome, err := keyring.Adopt("void", keyring.DefaultPolicy(), given.Keys, signer, now)
	if err != nil {
		if signer == "" {
			t.Errorf("a list cannot be adopted even with a new key: %v", err)
		}
		return
	}
	fresh, _ := outcome.Fresh()
	if signer == "" {
		fresh.Public = keyOf(t, "new", 2026).Public
	}
	ring := outcome.Fill(fresh.Public, []byte("wrapped")).Ring
	if active, _ := ring.Active(fresh.ValidFrom); active.ID != fresh.ID || signer != "" && signer != fresh.ID {
		t.Errorf("%q signs and %q is fresh, after adopting %q", active.ID, fresh.ID, signer)
	}
	for _, was := range given.Keys {
		is, _ := ring.Find(was.ID)
		if !is.Public.Equal(was.Public) || !is.ValidFrom.Equal(was.ValidFrom) || !is.RevokedAt.Equal(was.RevokedAt) ||
			!was.ValidUntil.IsZero() && !is.ValidUntil.Equal(was.ValidUntil) {
			t.Errorf("%+v became %+v", was, is)
		}
	}

	var keys []wire.Key
	for _, k := range ring.Keys {
		keys = append(keys, wire.Key{
			ID: k.ID, Public: k.Public, ValidFrom: k.ValidFrom, ValidUntil: k.ValidUntil, RevokedAt: k.RevokedAt, Reason: k.Reason,
		})
	}
	published := wire.NewKeyList(fresh.ID, keys).JSON()
	if again, err := wire.ParseKeyList(published); err != nil || !bytes.Equal(again.JSON(), published) {
		t.Errorf("%s is read back as %s (%v)", published, again.JSON(), err)
	}
}
