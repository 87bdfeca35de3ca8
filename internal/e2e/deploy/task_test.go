//go:build deploy

package deploy

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/voidkeys/voidkeys/internal/testenv/bintest"
	"github.com/voidkeys/voidkeys/internal/testenv/kmstest"
)

// A cluster runs task definitions as ECS would, with local stand-ins for the addresses in them.
type cluster struct {
	account
	resources resources
	kms       *kmstest.KMS
	keys      map[string]string   // the emulator's key for each ARN that Terraform knows
	databases map[string]database // by the address of the RDS instance
}

func newCluster(a account) *cluster {
	return &cluster{
		account: a, resources: a.state(), kms: kmstest.Start(a.t),
		keys: map[string]string{}, databases: map[string]database{},
	}
}

type task struct {
	Image       string
	Command     []string
	Environment []struct{ Name, Value string }
	Secrets     []struct{ Name, ValueFrom string }
	HealthCheck struct{ Command []string }

	name        string
	database    database
	databaseURL string
	site        *bintest.Site
	policy      []statement
}

var (
	anyInterface = regexp.MustCompile(`(^|=):\d+$`)
	keyARN       = regexp.MustCompile(`arn:aws:kms:[\w:/-]+`)
)

func (c *cluster) local(text string) string {
	return keyARN.ReplaceAllStringFunc(anyInterface.ReplaceAllString(text, "${1}127.0.0.1:0"), func(arn string) string {
		if c.keys[arn] == "" {
			c.keys[arn] = c.kms.CreateKey()
		}
		return c.keys[arn]
	})
}

func (c *cluster) task(t *testing.T, name string) task {
	t.Helper()
	of := func(resource, attribute string) string {
		return c.resources.text(t, fmt.Sprintf("%s[%q]", resource, name), attribute)
	}
	var containers []task
	decode(t, of("aws_ecs_task_definition.this", "container_definitions"), &containers)
	k := containers[0]
	k.name, k.policy = name, statementsOf(t, c.local(of("aws_iam_role_policy.task", "policy")))
	for i, arg := range k.Command {
		k.Command[i] = c.local(arg)
	}

	// The Region is left for the task definition to give.
	env := append(c.moto.Env(), "AWS_REGION=", "AWS_ENDPOINT_URL_KMS="+c.kms.URL, "AWS_ENDPOINT_URL_S3="+c.watchS3(t, k.policy))
	var help string
	if name == "serve" {
		help = bintest.New(t).Run(name, "--help").OK()
	}
	for _, variable := range k.Environment {
		switch variable.Name {
		case "VOIDKEYS_DATABASE_URL":
			k.database = c.database(t, variable.Value)
			k.databaseURL = k.database.localURL(t, variable.Value)
			variable.Value = k.databaseURL
		case "VOIDKEYS_DATABASE_PASSWORD_SECRET":
			wantAllowed(t, k.policy, "secretsmanager:GetSecretValue", variable.Value, nil)
		}
		// A variable with a wrong name would be ignored in silence.
		if name == "serve" && strings.HasPrefix(variable.Name, "VOIDKEYS_") && !strings.Contains(help, "$"+variable.Name+"]") {
			t.Errorf("serve does not read %s", variable.Name)
		}
		env = append(env, variable.Name+"="+c.local(variable.Value))
	}
	for _, secret := range k.Secrets {
		wantAllowed(t, statementsOf(t, of("aws_iam_role_policy.execution", "policy")), "secretsmanager:GetSecretValue", secret.ValueFrom, nil)
		env = append(env, secret.Name+"="+c.secret(secret.ValueFrom))
	}
	k.site = bintest.New(t, env...)
	return k
}

func (k task) start() *bintest.Process { return k.site.Start(k.Command...) }

func (k task) with(env ...string) task {
	k.site = k.site.With(env...)
	return k
}

func (c *cluster) secret(arn string) string {
	var secret struct{ SecretString string }
	decode(c.t, c.callMoto("secretsmanager", "secretsmanager.GetSecretValue", map[string]string{"SecretId": arn}), &secret)
	return secret.SecretString
}

func (c *cluster) adminToken(t *testing.T) string {
	return c.secret(c.resources.text(t, "aws_secretsmanager_secret.admin_token[0]", "arn"))
}

// watchKMS compares the calls that work causes with the task's policy. No other task may be running.
func (c *cluster) watchKMS(t *testing.T, k task, work func()) {
	t.Helper()
	before := len(c.kms.Calls())
	work()
	wantExactKMS(t, k.name, k.policy, c.kms.Calls()[before:])
}
