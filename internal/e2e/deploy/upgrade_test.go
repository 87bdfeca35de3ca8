//go:build deploy

package deploy

import (
	"fmt"
	"path"
	"regexp"
	"strings"
	"testing"

	"github.com/voidkeys/voidkeys/internal/testenv/bintest"
)

const (
	oldImage = "123456789012.dkr.ecr.us-east-1.amazonaws.com/voidkeys:old"
	newImage = "123456789012.dkr.ecr.us-east-1.amazonaws.com/voidkeys:new"
)

var (
	removal    = regexp.MustCompile(`# module\.voidkeys\.(\S+) (?:must be replaced|will be destroyed|will be replaced)`)
	backupName = regexp.MustCompile(`voidkeys-\w+\.jsonl`)
)

// wantNothingLost reads Terraform's output. Task definitions are replaced by every change.
func wantNothingLost(t *testing.T, output string) {
	t.Helper()
	for _, match := range removal.FindAllStringSubmatch(output, -1) {
		if !strings.HasPrefix(match[1], "aws_ecs_task_definition.") {
			t.Error(match[0])
		}
	}
	if !strings.Contains(output, "aws_ecs_task_definition.this[\"serve\"] must be replaced") {
		t.Errorf("this does not read like a plan that changes the servers: %s", output)
	}
}

func (a account) useImages(image, restoreImage string) {
	a.Write("example/z.auto.tfvars", fmt.Appendf(nil, "image = %q\n%s\n", image, restoreImage))
}

// Both images run this binary. The fixtures of package instance show that an older store opens.
func TestADeploymentIsUpgradedAndTakenBack(t *testing.T) {
	t.Parallel()
	a := newAccount(t)
	a.useImages(oldImage, "")
	a.terraform("example", "apply").OK()
	c := newCluster(a)
	token, key := c.adminToken(t), c.resources.text(t, "aws_kms_key.wrap[0]", "arn")
	c.task(t, "init").start().OK()
	old := c.task(t, "serve").start().Listening().Ready()
	leaked := newLeak(old.Client(token))

	o := newOperator(c)
	next := o.follow(upgrading)
	next()
	backup := backupName.FindString(next())

	a.useImages(newImage, "")
	wantNothingLost(t, next())
	serve := c.task(t, "serve")
	server := serve.start().Listening().Ready()
	sign(t, server.Client(token), []byte("upgraded"))
	old.Stop()

	leaked.revoke(server.Client(token))
	aRestoreGoesBack(o, server, backup, leaked)
	server.Stop()
	server = c.task(t, "serve").start().Listening().Ready()
	sign(t, server.Client(token), []byte("back"))
	leaked.wantRevoked(t, server)
	server.Stop()

	a.useImages(newImage, "")
	theStoreMovesToAnotherKey(o, key, token)

	a.configure("database = { version = 18 }")
	plan := a.terraform("example", "plan", "-refresh=false", "-target=module.voidkeys.aws_db_instance.this").OK()
	if !strings.Contains(plan, `aws_db_instance.this["2"] will be updated in-place`) {
		t.Errorf("a higher major version is not an update: %s", plan)
	}
}

func aRestoreGoesBack(o *operator, running *bintest.Server, backup string, leaked leak) {
	restoreImage := fmt.Sprintf("restore_image = %q", oldImage)
	o.useImages(newImage, restoreImage)
	o.set("OLD=1", "NEW=2")
	next := o.follow(restoring, "--ledger", "ledger show", "task backup") // the last two only take time
	next()
	o.run(fmt.Sprintf(`task restore restore "$BACKUPS/%s" --keys %s/api/keys`, backup, running.URL))
	o.run("task restore token revoke " + leaked.tokenID)
	next()
	o.useImages(oldImage, restoreImage)
	o.Write("example/mirror.auto.tfvars", []byte(`mirror_prefix = "back"`))
	next()
}

// These are the steps of "Changing the KMS key", away from the key that the module made.
func theStoreMovesToAnotherKey(o *operator, oldKey, token string) {
	const newKey = "arn:aws:kms:us-east-1:123456789012:key/new"
	t := o.t
	o.configure("kms_key_arns = [%q, %q]", newKey, oldKey)
	wantNothingLost(t, o.run("terraform apply"))
	serve := o.task(t, "serve")
	serve.site.Run("rewrap").OK()

	o.callMoto("kms", "TrentService.DisableKey", map[string]string{"KeyId": path.Base(oldKey)}) // moto takes no ARN here
	o.kms.Disable(o.local(oldKey))
	o.configure("kms_key_arns = [%q]", newKey)
	wantNothingLost(t, o.terraform("example", "apply").OK())
	o.resources = o.state()
	if o.resources.text(t, "aws_kms_key.wrap[0]", "arn") != oldKey || o.keyIs(t, "is_enabled") {
		t.Error("the old key must stay, and stay disabled")
	}
	server := o.task(t, "serve").start().Listening().Ready()
	defer server.Stop()
	sign(t, server.Client(token), []byte("rewrapped"))
}
