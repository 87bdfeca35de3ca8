package seal

import (
	"crypto/hmac"
	"slices"

	"github.com/voidkeys/voidkeys/internal/store/db"
)

// layouts has the columns of each table that NewTable has described. It is filled before main begins.
var layouts = map[string][]Column{}

// Authentic checks a row of any table, as a dump has it.
func (k *Key) Authentic(row db.Row) bool {
	columns := slices.Clone(layouts[row.Table])
	for i, column := range columns {
		switch value := row.Values[column.name].(type) {
		case nil:
			columns[i].field = []byte{}
		case int64, bool, string, []byte:
			columns[i].field = value
		default:
			return false
		}
	}
	mac, _ := row.Values["mac"].([]byte)
	return hmac.Equal(mac, k.sum(row.Table, columns))
}
