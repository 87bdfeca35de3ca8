// Package pgtest runs a real PostgreSQL server on loopback for tests.
package pgtest

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/voidkeys/voidkeys/internal/testenv"
)

// Password is in every URL, for tests that look for it in logs.
const Password = "pg-test-password"

// Server is a PostgreSQL cluster in a temporary folder.
type Server struct {
	Address string // HOST:PORT

	bin, dir  string
	durable   bool
	process   *exec.Cmd
	databases atomic.Int64
}

var shared struct {
	once   sync.Once
	server *Server
	err    error
	inMain bool
}

// Main runs a package's tests, then stops the server that URL started, if any.
func Main(m *testing.M) {
	shared.inMain = true
	m.Run()
	if shared.server != nil {
		shared.server.remove()
	}
}

// URL makes an empty database on a server that the package's tests share. The package's TestMain
// must call Main.
func URL(t testing.TB) string {
	t.Helper()
	return sharedServer(t).URL(t)
}

func sharedServer(t testing.TB) *Server {
	t.Helper()
	if !shared.inMain {
		t.Fatal("call pgtest.Main from TestMain")
	}
	bin := programs(t)
	shared.once.Do(func() { shared.server, shared.err = create(bin, false) })
	if shared.err != nil {
		t.Fatal(shared.err)
	}
	return shared.server
}

// Start runs a server with durable commits for one test, which may stop it or measure it.
func Start(t testing.TB) *Server {
	t.Helper()
	s, err := create(programs(t), true)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s.remove)
	return s
}

// programs finds the server's folder. Debian keeps it off PATH.
func programs(t testing.TB) string {
	t.Helper()
	if found, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb"); len(found) > 0 {
		return filepath.Dir(found[len(found)-1])
	}
	return filepath.Dir(testenv.Program(t, "initdb"))
}

func create(bin string, durable bool) (*Server, error) {
	dir, err := os.MkdirTemp("", "pgtest")
	if err != nil {
		return nil, err
	}
	s := &Server{bin: bin, dir: dir, durable: durable}
	err = s.initialise()
	if err == nil {
		err = s.start()
	}
	if err != nil {
		s.remove()
		return nil, err
	}
	return s, nil
}

func (s *Server) initialise() error {
	if err := handOver(s.dir); err != nil {
		return err
	}
	if err := s.makeCluster(); err != nil {
		return err
	}
	var err error
	s.Address, err = testenv.FreeAddress()
	return err
}

func (s *Server) command(name string, args ...string) *exec.Cmd {
	cmd := exec.Command(filepath.Join(s.bin, name), args...)
	cmd.Dir, cmd.SysProcAttr = s.dir, unprivileged()
	return cmd
}

// disposable are the settings of a server that need not outlive a crash, and holds hundreds of small databases.
var disposable = []string{"--fsync=off", "--full_page_writes=off", "--wal_level=minimal", "--max_wal_senders=0", "--autovacuum=off"}

func (s *Server) start() error {
	log, err := os.Create(filepath.Join(s.dir, "log"))
	if err != nil {
		return err
	}
	defer log.Close()
	host, port, _ := net.SplitHostPort(s.Address)
	args := []string{"-D", "data", "-h", host, "-p", port, "-k", "", "--max_connections=500"}
	if !s.durable {
		args = append(args, disposable...)
	}
	s.process = s.command("postgres", args...)
	s.process.Stderr = log
	if err := s.process.Start(); err != nil {
		return err
	}
	for limit := time.Now().Add(time.Minute); time.Now().Before(limit); time.Sleep(20 * time.Millisecond) {
		err = s.exec(`SELECT 1`)
		if err == nil {
			return nil
		}
	}
	said, _ := os.ReadFile(log.Name())
	return fmt.Errorf("PostgreSQL did not start: %w\n%s", err, said)
}

func (s *Server) url(database string) string {
	return fmt.Sprintf("postgres://voidkeys:%s@%s/%s?sslmode=disable", Password, s.Address, database)
}

func (s *Server) exec(statement string) error {
	ctx := context.Background()
	conn, err := pgx.Connect(ctx, s.url("postgres"))
	if err != nil {
		return err
	}
	_, err = conn.Exec(ctx, statement)
	return errors.Join(err, conn.Close(ctx))
}

// URL makes an empty database.
func (s *Server) URL(t testing.TB) string {
	t.Helper()
	return s.url(s.copyDatabase(t, "template1"))
}

// copyDatabase returns the name of the copy.
func (s *Server) copyDatabase(t testing.TB, from string) string {
	t.Helper()
	name := fmt.Sprint("test", s.databases.Add(1))
	s.mustExec(t, `CREATE DATABASE `+name+` TEMPLATE `+from+` STRATEGY file_copy`) // the quicker one, without fsync
	return name
}

// Crash ends the server with no checkpoint and no goodbye to its clients.
func (s *Server) Crash() {
	if s.process != nil && s.process.Process != nil {
		_ = s.process.Process.Signal(immediateShutdown)
		_ = s.process.Wait()
	}
	s.process = nil
}

// Recover starts the server again after Crash, on the same address.
func (s *Server) Recover(t testing.TB) {
	t.Helper()
	if err := s.start(); err != nil {
		t.Fatal(err)
	}
}

func (s *Server) remove() {
	s.Crash()
	_ = os.RemoveAll(s.dir)
}
