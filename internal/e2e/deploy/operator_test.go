//go:build deploy

package deploy

import (
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/voidkeys/voidkeys/internal/testenv"
	"github.com/voidkeys/voidkeys/internal/testenv/bintest"
)

// A section is a heading on a page of the manual.
type section struct{ page, heading string }

var (
	deploying = section{"deploy-aws.md", "Deploying"}
	restoring = section{"deploy-aws.md", "Restoring"}
	upgrading = section{"deploy-aws.md", "Upgrading"}
)

var fenced = regexp.MustCompile("(?s)```sh\n(.*?)```")

func (s section) commands(t *testing.T) (blocks []string) {
	_, text, _ := strings.Cut(read(t, filepath.Join(testenv.Root(), "docs", s.page)), "\n## "+s.heading+"\n")
	text, _, _ = strings.Cut(text, "\n## ")
	for _, block := range fenced.FindAllStringSubmatch(text, -1) {
		blocks = append(blocks, block[1])
	}
	if len(blocks) == 0 {
		t.Fatalf("%s has no commands under %q", s.page, s.heading)
	}
	return blocks
}

// An operator is one shell session in the example's folder. moto runs no task, so the session's calls
// to ECS come to the test, which runs the binary.
type operator struct {
	*cluster
	shell *bintest.Site
	calls chan ecsCall
	exits map[string]int // by task ARN
}

type ecsCall struct {
	body  string
	reply chan any
}

func newOperator(c *cluster) *operator {
	testenv.Program(c.t, "curl")
	o := &operator{cluster: c, calls: make(chan ecsCall), exits: map[string]int{}}
	ecs := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		call := ecsCall{string(body), make(chan any)}
		select {
		case o.calls <- call:
		case <-c.t.Context().Done():
		}
		select {
		case reply := <-call.reply:
			_ = json.MarshalWrite(w, reply)
		case <-c.t.Context().Done():
		}
	}))
	c.t.Cleanup(ecs.Close)
	// Nothing changes behind Terraform's back here, and reading every resource again is most of an apply.
	o.shell = c.With("AWS_ENDPOINT_URL_ECS="+ecs.URL, "TF_CLI_ARGS_apply=-auto-approve -parallelism=30 -refresh=false")
	return o
}

func (o *operator) set(variables ...string) { o.shell = o.shell.With(variables...) }

// follow returns a function that runs a section's next block, and gives its output. The test fails
// unless it runs them all. Lines that hold one of skipped are left out.
func (o *operator) follow(s section, skipped ...string) (next func() string) {
	blocks := s.commands(o.t)
	o.t.Cleanup(func() {
		if len(blocks) > 0 && !o.t.Failed() {
			o.t.Errorf("%q has commands that were not run: %q", s.heading, blocks)
		}
	})
	return func() string {
		o.t.Helper()
		lines := slices.DeleteFunc(strings.Split(blocks[0], "\n"), func(line string) bool {
			return slices.ContainsFunc(skipped, func(text string) bool { return strings.Contains(line, text) })
		})
		blocks = blocks[1:]
		return o.run(strings.Join(lines, "\n"))
	}
}

func (o *operator) run(commands string) string {
	o.t.Helper()
	p := o.shell.Exec("bash", "-aeuo", "pipefail", "-c", "cd example\n"+commands+"\nenv -0 > ../environment")
	for started := time.Now(); p.Running() && time.Since(started) < applyPatience; {
		select {
		case call := <-o.calls:
			call.reply <- o.answer(call.body)
		case <-time.After(100 * time.Millisecond):
		}
	}
	out := p.OK()
	o.shell.Env = strings.Split(strings.TrimSuffix(read(o.t, o.Path("environment")), "\x00"), "\x00")
	o.resources = o.state()
	return out
}

// answer takes RunTask, which it answers once the task has ended, and DescribeTasks.
func (o *operator) answer(body string) any {
	type object = map[string]any
	var call struct {
		Tasks          []string
		TaskDefinition string
		Overrides      struct{ ContainerOverrides []struct{ Command []string } }
	}
	decode(o.t, body, &call)
	if call.TaskDefinition == "" {
		return object{"tasks": []object{{"lastStatus": "STOPPED", "containers": []object{{"exitCode": o.exits[call.Tasks[0]]}}}}}
	}

	o.resources = o.state()
	k := o.task(o.t, strings.TrimPrefix(call.TaskDefinition, "voidkeys-"))
	if command := call.Overrides.ContainerOverrides[0].Command; command != nil {
		k.Command = command
	}
	p := k.start()
	arn := "arn:aws:ecs:us-east-1:123456789012:task/voidkeys/" + strconv.Itoa(p.PID())
	o.exits[arn] = p.ExitCode()
	o.shipLog(k, p)
	return object{"tasks": []object{{"taskArn": arn}}}
}
