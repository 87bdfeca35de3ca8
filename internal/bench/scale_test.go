package bench

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/instance"
	"github.com/voidkeys/voidkeys/internal/keys/project"
	"github.com/voidkeys/voidkeys/internal/testenv/bintest"
	"github.com/voidkeys/voidkeys/internal/testenv/pgtest"
	. "github.com/voidkeys/voidkeys/internal/testenv/storetest"
)

const (
	perProject  = 10 // keys, and tokens
	idleFor     = 20 * time.Second
	signatures  = 10000
	revocations = 20
)

// tenant is a project and one of its tokens.
type tenant struct{ name, tokenID, token string }

func (t tenant) sign(c *bintest.Client, snapshot []byte) bintest.Reply {
	c.Token = t.token
	return c.Post("/api/projects/"+t.name+"/sign", snapshot)
}

// BenchmarkScale measures one replica on PostgreSQL. Each size is one fixed run, whatever -benchtime says.
func BenchmarkScale(b *testing.B) {
	for _, projects := range []int{100, 1000} {
		b.Run(fmt.Sprint(projects, "-projects"), func(b *testing.B) {
			s := New(b, instance.Config{DataDir: b.TempDir(), DatabaseURL: pgtest.URL(b)})
			tenants := populate(b, s, projects)
			server := bintest.New(b, "VOIDKEYS_DATA_DIR="+s.Config.DataDir, "VOIDKEYS_DATABASE_URL="+s.Config.DatabaseURL).
				Serve("--metrics-listen", "127.0.0.1:0")
			client, pid, snapshot := server.Client(""), server.PID(), make([]byte, 1024)
			for _, t := range tenants {
				t.sign(client, snapshot).Want(http.StatusOK)
			}

			b.ReportMetric(coreShare(b, pid, idleFor), "idle-%core")
			b.ReportMetric(residentMB(b, pid), "idle-MB")

			cpu := cpuTime(b, pid)
			for i := range signatures {
				tenants[i%projects].sign(client, snapshot).Want(http.StatusOK)
			}
			b.ReportMetric(float64((cpuTime(b, pid)-cpu).Microseconds())/signatures, "cpu-µs/signature")

			delays := revocationDelays(b, s, client, tenants[:revocations])
			b.ReportMetric(float64(delays[len(delays)/2].Milliseconds()), "median-ms/revocation")
			b.ReportMetric(float64(delays[len(delays)-1].Milliseconds()), "worst-ms/revocation")
			b.ReportMetric(0, "ns/op")
		})
	}
}

// populate works in the past, so that the last key of each project is active when the replica starts.
func populate(b *testing.B, s *Fixture, projects int) []tenant {
	s.Advance(-time.Hour)
	tenants := make([]tenant, projects)
	for round := range perProject {
		for i := range tenants {
			name := fmt.Sprint("p", i)
			if round == 0 {
				Must(s.Projects.Create(b.Context(), acl.Operator, project.Spec{Name: name}))
			} else {
				Must(s.Projects.Rotate(b.Context(), acl.Operator, name, project.Now))
			}
			caller, presented := s.Token(acl.Operator, name, acl.Sign)
			tenants[i] = tenant{name, caller.ID, string(presented)}
		}
		s.Advance(time.Minute)
	}
	s.SQL(`ANALYZE`)
	return tenants
}

// revocationDelays returns, sorted, the times from another process's commit to the replica's first refusal.
func revocationDelays(b *testing.B, s *Fixture, client *bintest.Client, tenants []tenant) (delays []time.Duration) {
	random := rand.New(rand.NewPCG(1, 1))
	for _, t := range tenants {
		time.Sleep(time.Duration(random.Int64N(int64(500 * time.Millisecond)))) // out of step with the poll
		Must(s.Tokens.Revoke(b.Context(), acl.Operator, t.tokenID, false))
		committed := time.Now()
		for t.sign(client, []byte("x")).Status == http.StatusOK && time.Since(committed) < bintest.Patience {
			time.Sleep(5 * time.Millisecond)
		}
		delays = append(delays, time.Since(committed))
	}
	slices.Sort(delays)
	return delays
}
