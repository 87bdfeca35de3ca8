package seal

import (
	"crypto/hkdf"
	"crypto/hmac"
	"crypto/sha256"
	"testing"

	"github.com/voidkeys/voidkeys/internal/wire/secret"
)

// The bytes are spelled out from the package comment: a change here makes every store unreadable.
func TestMACIsAsDocumented(t *testing.T) {
	root := []byte("0123456789abcdef0123456789abcdef")
	derived, _ := hkdf.Key(sha256.New, root, nil, "voidkeys v1 rows", 32)
	want := hmac.New(sha256.New, derived)
	want.Write([]byte("b\x00\x00\x00\x00\x00\x00\x00\x04keys" + "b\x00\x00\x00\x00\x00\x00\x00\x02id" +
		"i\xff\xff\xff\xff\xff\xff\xff\xfe" + "i\x00\x00\x00\x00\x00\x00\x00\x01" + "b\x00\x00\x00\x00\x00\x00\x00\x00"))
	if got := keyFrom(secret.New(root)).sum("keys", original(new("id"), new(int64(-2)), new(true), new([]byte(nil)))); !hmac.Equal(got, want.Sum(nil)) {
		t.Errorf("got %x", got)
	}
}

func TestMACTellsApartWhatOnlyLooksAlike(t *testing.T) {
	key := NewKey()
	seen := map[string]int{}
	for i, mac := range [][]byte{
		key.sum("a", original("bc", "d")),
		key.sum("a", original("b", "cd")),
		key.sum("ab", original("c", "d")),
		key.sum("a", original("bc", "d", "")),
		key.sum("a", original("bc", "d", int64(0))),
		NewKey().sum("a", original("bc", "d")),
	} {
		if j, ok := seen[string(mac)]; ok {
			t.Errorf("rows %d and %d have one MAC", j, i)
		}
		seen[string(mac)] = i
	}
}

func original(fields ...any) (columns []Column) {
	for _, field := range fields {
		columns = append(columns, Col("", field))
	}
	return columns
}

func TestAddedColumnsCountOnlyWhenSetAndByName(t *testing.T) {
	key := NewKey()
	mac := func(added ...Column) string { return string(key.sum("a", append(original("id"), added...))) }
	if mac(Added("text", ""), Added("number", int64(0)), Added("flag", false), Added("bytes", []byte(nil))) != mac() {
		t.Error("empty columns change the MAC")
	}
	if want := key.sum("a", original("id", "two", "x")); mac(Added("one", ""), Added("two", "x")) != string(want) {
		t.Error("the MAC is not the documented one")
	}
	seen := map[string]bool{}
	for _, values := range [][2]any{{"", ""}, {"x", ""}, {"", "x"}, {"x", "x"}, {"xtwox", ""}, {true, ""}, {"", int64(1)}} {
		sum := mac(Added("one", values[0]), Added("two", values[1]))
		if seen[sum] {
			t.Errorf("%v has the MAC of another row", values)
		}
		seen[sum] = true
	}
}
