//go:build deploy

package deploy

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/voidkeys/voidkeys/internal/testenv"
	"github.com/voidkeys/voidkeys/internal/testenv/bintest"
	"github.com/voidkeys/voidkeys/internal/testenv/mototest"
)

// applyPatience is longer than bintest would wait, because the provider pauses for a database.
const applyPatience = 12 * time.Minute

// An account is moto with a VPC in it, and a copy of the example that is ready to apply there.
type account struct {
	*bintest.Site
	moto *mototest.Moto
	t    *testing.T
}

// newAccount takes the module from the source of a release.
func newAccount(t *testing.T) account {
	testenv.Program(t, "aws")
	plugins := filepath.Join(filepath.Dir(testenv.Program(t, "terraform")), "..", "plugins")
	if _, err := os.Stat(plugins); err != nil {
		testenv.Missing(t, "Terraform's providers from conda-forge, in "+plugins)
	}
	moto := mototest.Start(t, "MOTO_EC2_LOAD_DEFAULT_AMIS=false")
	// Some clients put a label before the endpoint's host. With moto as their proxy, they too stay on loopback.
	site := bintest.New(t, moto.Env()...).With("HTTP_PROXY="+moto.URL, "HTTPS_PROXY="+moto.URL, "NO_PROXY=127.0.0.1",
		"AWS_DEFAULT_REGION="+mototest.Region, "CHECKPOINT_DISABLE=1", "TF_CLI_ARGS=-no-color", "TF_INPUT=0",
		"AWS_ENDPOINT_URL_RDS="+inFrontOf(t, moto, tellInstancesApart),
		"TF_CLI_ARGS_init=-plugin-dir="+plugins, "TF_CLI_ARGS_apply=-auto-approve -parallelism=30",
		"GOGC=400") // collecting garbage is otherwise half of Terraform's work
	a := account{site.With(startProvider(t, site, plugins)), moto, t}
	a.Exec("cp", "-R", filepath.Join(testenv.Root(), "terraform")+"/.", a.Dir).OK()
	check(t, os.CopyFS(a.Dir, os.DirFS("testdata")))
	bintest.NewClient(t, moto.URL, "").Post("/moto-api/state-manager/set-transition",
		`{"model_name":"ecs::task","transition":{"progression":"immediate"}}`).Want(http.StatusCreated)

	// The network has a state of its own, as it would for a user.
	for _, folder := range []string{"network", "example"} {
		a.terraform(folder, "init").OK()
	}
	a.terraform("network", "apply").OK()
	a.Write("example/terraform.tfvars.json", []byte(a.terraform("network", "output", "-json", "variables").OK()))
	return a
}

// configure adds arguments to the example's module block, in place of any that it added before.
func (a account) configure(format string, args ...any) {
	a.Write("example/settings_override.tf", fmt.Appendf(nil, "module \"voidkeys\" {\n"+format+"\n}\n", args...))
}

var reattach = regexp.MustCompile(`(TF_REATTACH_PROVIDERS=)'(.+)'`)

// startProvider runs one AWS provider for every command, and returns the variable that leads Terraform
// to it. Otherwise each command would hash a gigabyte, start it several times and parse its trace log.
func startProvider(t *testing.T, site *bintest.Site, plugins string) string {
	programs, err := filepath.Glob(filepath.Join(plugins, "*", "hashicorp", "aws", "*", "*", "terraform-provider-aws*"))
	check(t, err)
	if len(programs) != 1 {
		t.Fatalf("want one AWS provider in %s, found %q", plugins, programs)
	}
	p := site.With("TF_LOG_SDK=off", "TF_LOG_PROVIDER_AWS=off").Exec(programs[0], "-debug")
	p.Await("the provider's socket", func() bool { return reattach.MatchString(p.Stdout()) })
	t.Cleanup(func() {
		p.Signal(os.Interrupt) // so that it removes the socket
		p.Wait()
	})
	return strings.Join(reattach.FindStringSubmatch(p.Stdout())[1:], "")
}

func (a account) terraform(folder string, args ...string) *bintest.Process {
	started := time.Now()
	p := a.Exec("terraform", append([]string{"-chdir=" + folder}, args...)...)
	for p.Running() && time.Since(started) < applyPatience {
		time.Sleep(100 * time.Millisecond)
	}
	a.t.Logf("%s took %s", p, time.Since(started).Round(time.Second))
	return p
}

func (a account) aws(args ...string) string {
	return a.Exec("aws", append(args, "--output", "text")...).OK()
}

// resources holds the module's resources by address, such as aws_iam_role.task["serve"].
type resources map[string]jsontext.Value

// state reads the file itself, which costs far less than "terraform show".
func (a account) state() resources {
	var state struct {
		Resources []struct {
			Module, Mode, Type, Name string
			Instances                []struct {
				Key        jsontext.Value `json:"index_key"`
				Attributes jsontext.Value
			}
		}
	}
	decode(a.t, read(a.t, a.Path("example", "terraform.tfstate")), &state)
	found := resources{}
	for _, r := range state.Resources {
		if r.Module != "module.voidkeys" || r.Mode != "managed" {
			continue
		}
		for _, instance := range r.Instances {
			address := r.Type + "." + r.Name
			if instance.Key != nil {
				address += "[" + string(instance.Key) + "]"
			}
			found[address] = instance.Attributes
		}
	}
	return found
}

// planned returns what an apply would leave.
func (a account) planned() resources {
	var shown struct {
		Plan struct {
			Root struct {
				Modules []struct {
					Resources []struct {
						Address string
						Values  jsontext.Value
					}
				} `json:"child_modules"`
			} `json:"root_module"`
		} `json:"planned_values"`
	}
	a.terraform("example", "plan", "-refresh=false", "-out=plan").OK()
	decode(a.t, a.terraform("example", "show", "-json", "plan").OK(), &shown)
	found := resources{}
	for _, resource := range shown.Plan.Root.Modules[0].Resources {
		found[strings.TrimPrefix(resource.Address, "module.voidkeys.")] = resource.Values
	}
	return found
}

func (r resources) text(t *testing.T, address, attribute string) string {
	t.Helper()
	var values map[string]any
	decode(t, string(r[address]), &values)
	text, ok := values[attribute].(string)
	if !ok {
		t.Fatalf("%s has no %s", address, attribute)
	}
	return text
}

func read(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	check(t, err)
	return string(content)
}

func decode(t *testing.T, text string, into any) {
	t.Helper()
	check(t, json.Unmarshal([]byte(text), into, json.MatchCaseInsensitiveNames(true)))
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
