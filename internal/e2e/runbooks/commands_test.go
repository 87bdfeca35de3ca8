package runbooks

import (
	"bytes"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/voidkeys/voidkeys/internal/testenv"
	"github.com/voidkeys/voidkeys/internal/testenv/bintest"
	"github.com/voidkeys/voidkeys/internal/testenv/mototest"
	"github.com/voidkeys/voidkeys/internal/testenv/pgtest"
)

// spare is a site whose data folder holds only the key file of another.
func spare(t *testing.T, of *bintest.Site, env ...string) *bintest.Site {
	site := bintest.New(t, env...)
	check(t, os.Mkdir(site.Data(), 0o700))
	check(t, os.WriteFile(site.Data("wrap.key"), read(t, of.Data("wrap.key")), 0o600))
	return site
}

func sameKeys(t *testing.T, got, want *bintest.Site) {
	t.Helper()
	if !reflect.DeepEqual(got.Keys(), want.Keys()) {
		t.Fatalf("got %+v, want %+v", got.Keys(), want.Keys())
	}
}

func TestBackupFileIsPrivateAndReplacesNothing(t *testing.T) {
	t.Parallel()
	site := bintest.New(t)
	server := site.Serve()
	site.Run("backup", "b.jsonl").Exits(0, "does not hold the key file")
	if info, err := os.Stat(site.Path("b.jsonl")); err != nil || info.Mode().Perm() != 0o600 {
		t.Fatal(info, err)
	}
	key := read(t, site.Data("wrap.key"))
	site.Run("backup", site.Data("wrap.key")).Exits(1, "replaces nothing")
	site.Run("backup", "nowhere/b.jsonl").Exits(1, "no such file")
	if left, _ := filepath.Glob(site.Path("*.partial")); len(left) > 0 || !bytes.Equal(key, read(t, site.Data("wrap.key"))) {
		t.Fatalf("the key file was replaced, or %v was left", left)
	}

	saved, list := site.Path("b.jsonl"), server.URL+"/api/keys"
	site.Run("restore", saved, "--keys", list).Exits(1, "not empty")
	bintest.New(t).Run("restore", saved, "--keys", list).Exits(1, "wrap.key is missing")
	other := spare(t, site)
	other.Run("restore", saved).Exits(2, "--keys", "--accept-loss")
	other.Run("restore", saved, "--keys", server.URL+"/api/nothing").Exits(1, "404")
	if report := other.Run("restore", saved, "--keys", list).OK(); !strings.Contains(report, "already agrees") {
		t.Fatal(report)
	}
	other.Run("resume", "--yes").OK()
	signs(t, other.Serve().Client(site.AdminToken()), server.Client(site.AdminToken()).Sign(snapshot))
}

func TestBackupGoesToS3AndComesBack(t *testing.T) {
	t.Parallel()
	moto := mototest.Start(t)
	moto.Put("backups", nil)
	site := bintest.New(t, moto.Env()...)
	site.Run("init").OK()
	place := site.Run("backup", "s3://backups/daily/").OK()
	if !strings.HasPrefix(place, "s3://backups/daily/voidkeys-") {
		t.Fatal(place)
	}
	site.Run("backup", place).Exits(1, "replaces nothing")
	site.Run("backup", "s3://absent/b").Exits(1, "NoSuchBucket")
	site.Run("backup", "s3://backups").Exits(1, "s3://BUCKET/KEY")
	site.Run("rotate").OK()
	moto.Put("backups/void.json", []byte(site.Run("keys", "--json").OK()))

	other := spare(t, site, moto.Env()...)
	other.Run("restore", "s3://backups/absent", "--accept-loss").Exits(1, "NoSuchKey")
	if out := other.Run("restore", place, "--keys", "s3://backups/void.json").OK(); !strings.Contains(out, "cannot sign") {
		t.Fatalf("%q does not say that the successor lost its private half", out)
	}
	sameKeys(t, other, site)
}

func TestKilledRestoreLeavesNoStoreAndCanBeRepeated(t *testing.T) {
	t.Parallel()
	site := bintest.New(t)
	site.Run("init").OK()
	saved := site.Run("backup", "-").OK()
	rows, _, _ := strings.Cut(saved, `{"mac":"`)
	for _, url := range []string{"", pgtest.URL(t)} {
		other := spare(t, site, "VOIDKEYS_DATABASE_URL="+url)
		other.Exec(testenv.Program(t, "mkfifo"), "pipe").OK()
		restore := other.Start("restore", "pipe", "--accept-loss")
		pipe, err := os.OpenFile(other.Path("pipe"), os.O_WRONLY, 0)
		check(t, err)
		// No pipe holds this many blank lines, so when the write returns, every row is in the transaction.
		_, err = pipe.WriteString(rows + strings.Repeat("\n", 2<<20))
		check(t, err)
		restore.Kill()
		check(t, pipe.Close())

		other.Run("keys").Exits(1, "holds no voidkeys store")
		other.StartServe().Exits(1)
		other.Write("b.jsonl", []byte(saved))
		other.Exec(testenv.Program(t, "sh"), "-c", `"$0" restore - --accept-loss < b.jsonl`, bintest.Binary(t)).OK()
		sameKeys(t, other, site)
	}
}
