package mirror

import (
	"reflect"
	"testing"

	"github.com/voidkeys/voidkeys/internal/wire"
)

func TestDamagedLedgerKeepsNoWithdrawalFromTheMirror(t *testing.T) {
	keeping := func(size int64) wire.Key { return wire.Key{Kept: &wire.Kept{Size: size}} }
	excepting := func(clean, size int64) wire.Key {
		k := keeping(clean)
		k.KeptLater = &wire.KeptTree{Size: size, Except: []wire.Exception{{Actor: "tok_a", From: clean}}}
		return k
	}
	for name, c := range map[string]struct{ mirrored, stored, want wire.Key }{
		"a smaller tree":            {keeping(9), keeping(3), keeping(3)},
		"a larger tree":             {keeping(3), keeping(9), keeping(3)},
		"an exception":              {keeping(9), excepting(4, 9), excepting(4, 9)},
		"an exception, and more":    {keeping(9), excepting(4, 12), excepting(4, 9)},
		"a revocation that's fresh": {wire.Key{}, excepting(4, 9), wire.Key{}},
	} {
		if got := within(c.stored, c.mirrored); !reflect.DeepEqual(got, c.want) {
			t.Errorf("%s: the mirror keeps %+v and %+v", name, got.Kept, got.KeptLater)
		}
	}
}
