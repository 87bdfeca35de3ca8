package db_test

import (
	"context"
	"strings"
	"testing"

	"github.com/voidkeys/voidkeys/internal/store/db"
)

func TestNameOfADatabaseHasNoPassword(t *testing.T) {
	for _, url := range []string{
		"postgres://app:hunter2@127.0.0.1:5433/keys?sslmode=disable",
		"postgres://app@127.0.0.1:5433/keys?password=hunter2",
		"postgres://127.0.0.1:5433/keys?user=app@example&password=hunter@2",
		"postgres://app:hunter%402%2F@127.0.0.1:5433/keys",
		"host=127.0.0.1 port=5433 dbname=keys password=hunter2",
	} {
		if got := db.NamePostgres(url); got != "the database keys at 127.0.0.1:5433" {
			t.Errorf("%s is named %q", url, got)
		}
	}
}

func TestPasswordThatIsNotEncodedIsNeverTakenForTheHostOrTheDatabase(t *testing.T) {
	ended, end := context.WithCancel(t.Context())
	end() // so that nothing is looked up or dialled, whatever is made of the URL
	for _, password := range []string{"p@hunter2", "p@ss/hunter2", "123/hunter2", "/hunter2", "p@ss,hunter2"} {
		url := "postgres://app:" + password + "@127.0.0.1:5433/keys?sslmode=disable"
		_, err := db.OpenPostgres(ended, url, nil, false)
		if err == nil || !strings.Contains(err.Error(), "percent-encode") || strings.Contains(err.Error()+db.NamePostgres(url), "hunter2") {
			t.Errorf("the password %s gives %v, and the name %q", password, err, db.NamePostgres(url))
		}
	}
}
