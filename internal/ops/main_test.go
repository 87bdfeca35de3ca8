package ops_test

import (
	"testing"

	"github.com/voidkeys/voidkeys/internal/testenv/pgtest"
)

func TestMain(m *testing.M) { pgtest.Main(m) }
