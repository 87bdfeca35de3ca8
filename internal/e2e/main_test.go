package e2e

import (
	"bytes"
	"database/sql"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"reflect"
	"testing"

	_ "modernc.org/sqlite"

	"github.com/voidkeys/voidkeys/internal/testenv/bintest"
)

// The files of the default store.
const (
	databaseFile = "voidkeys.db"
	keyFile      = "wrap.key"
	tokenFile    = "admin.token"
)

var snapshot = []byte("{\"title\":\"an embargoed draft\"}\r\n\x00\xff")

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// signs has the default project sign, and verifies the result against the published list.
func signs(t *testing.T, c *bintest.Client) bintest.Signature {
	t.Helper()
	sig := c.Sign(snapshot)
	check(t, c.Keys().Verify(snapshot, sig))
	return sig
}

// signingBecomes waits until a request to sign gets the status.
func signingBecomes(t *testing.T, c *bintest.Client, status int) (reply bintest.Reply) {
	t.Helper()
	bintest.Eventually(t, "signing to answer "+http.StatusText(status), func() bool {
		reply = c.Post("/api/sign", snapshot)
		return reply.Status == status
	})
	return reply
}

func wantCode(t *testing.T, reply bintest.Reply, code string) {
	t.Helper()
	if reply.Text("code") != code {
		t.Fatalf("got %s, want the code %s", reply.Body, code)
	}
}

func sameKeys(t *testing.T, got, want bintest.KeyList) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("the key list is %+v, want %+v", got, want)
	}
}

func keysOf(c *bintest.Client, project string) (list bintest.KeyList) {
	c.Get("/api/projects/" + project + "/keys").Want(http.StatusOK).Decode(&list)
	return list
}

// keepsKeys fails unless every key of the earlier list is still listed, with the same public half.
func keepsKeys(t *testing.T, later, earlier bintest.KeyList) {
	t.Helper()
	for _, key := range earlier.Keys {
		if kept, ok := later.Find(key.ID); !ok || !bytes.Equal(kept.SPKI, key.SPKI) {
			t.Fatalf("the published key %s is lost from %+v", key.ID, later)
		}
	}
}

// openDatabase gives the test the access of someone who can write the database but holds no key.
func openDatabase(t *testing.T, site *bintest.Site) *sql.DB {
	t.Helper()
	db, err := sql.Open("sqlite", site.Data(databaseFile)+"?_busy_timeout=60000")
	check(t, err)
	t.Cleanup(func() { _ = db.Close() })
	return db
}

// dataFiles returns the content of each file in the data folder.
func dataFiles(t *testing.T, site *bintest.Site) map[string][]byte {
	t.Helper()
	files := map[string][]byte{}
	check(t, filepath.WalkDir(site.Data(), func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			files[entry.Name()], err = os.ReadFile(path)
		}
		return err
	}))
	return files
}
