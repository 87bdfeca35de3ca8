package pgtest

import (
	"fmt"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/voidkeys/voidkeys/internal/testenv"
)

// Pooler puts PgBouncer in a pool mode before an empty database, and returns a URL that lacks the
// password that it asks for, which is Password.
func (s *Server) Pooler(t testing.TB, mode string) string {
	t.Helper()
	program, err := exec.LookPath("/usr/sbin/pgbouncer") // where Debian puts it, off a user's PATH
	if err != nil {
		program = testenv.Program(t, "pgbouncer")
	}
	free, err := testenv.FreeAddress()
	if err != nil {
		t.Fatal(err)
	}
	address := net.TCPAddrFromAddrPort(netip.MustParseAddrPort(free))

	s.mustExec(t, `CREATE DATABASE pooled`)
	host, port, _ := net.SplitHostPort(s.Address)
	for name, text := range map[string]string{
		"users.txt": fmt.Sprintf("%q %q\n", "voidkeys", Password),
		"pgbouncer.ini": fmt.Sprintf("[databases]\npooled = host=%s port=%s\n[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = %d\n"+
			"unix_socket_dir =\nauth_type = scram-sha-256\nauth_file = users.txt\npool_mode = %s\n", host, port, address.Port, mode),
	} {
		if err := os.WriteFile(filepath.Join(s.dir, name), []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	pooler := exec.Command(program, "pgbouncer.ini")
	pooler.Dir, pooler.SysProcAttr = s.dir, unprivileged()
	if err := pooler.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = pooler.Process.Kill()
		_ = pooler.Wait()
	})
	for limit := time.Now().Add(time.Minute); time.Now().Before(limit); time.Sleep(20 * time.Millisecond) {
		if conn, err := net.Dial("tcp", address.String()); err == nil {
			_ = conn.Close()
			return fmt.Sprintf("postgres://voidkeys@%s/pooled?sslmode=disable", address)
		}
	}
	t.Fatal("PgBouncer did not start")
	return ""
}

// SetReadOnly makes the sessions that begin from now on read-only, as those of a standby are, or writable again.
func (s *Server) SetReadOnly(t testing.TB, database string, readOnly bool) {
	t.Helper()
	s.mustExec(t, fmt.Sprintf(`ALTER DATABASE %s SET default_transaction_read_only = %t`, database, readOnly))
}
