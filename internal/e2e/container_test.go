package e2e

import (
	"context"
	"net/http"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/secretsmanager"

	"github.com/voidkeys/voidkeys/internal/testenv/bintest"
	"github.com/voidkeys/voidkeys/internal/testenv/mototest"
	"github.com/voidkeys/voidkeys/internal/testenv/pgtest"
)

func TestServerLivesThroughARotationOfTheDatabasePassword(t *testing.T) {
	t.Parallel()
	const first, second = "hunter2 @:/'%#?", "hunter3"
	moto, postgres := mototest.Start(t), pgtest.Start(t)
	dummy := aws.CredentialsProviderFunc(func(context.Context) (aws.Credentials, error) {
		return aws.Credentials{AccessKeyID: "test", SecretAccessKey: "test"}, nil
	})
	secrets := secretsmanager.New(secretsmanager.Options{BaseEndpoint: &moto.URL, Region: mototest.Region, Credentials: dummy})
	made, err := secrets.CreateSecret(t.Context(), &secretsmanager.CreateSecretInput{Name: new("database"), SecretString: new(first)})
	check(t, err)
	keep := func(password string) {
		_, err := secrets.PutSecretValue(t.Context(), &secretsmanager.PutSecretValueInput{
			SecretId: made.ARN, SecretString: new(`{"username":"guarded","password":"` + password + `"}`),
		})
		check(t, err)
	}
	site := bintest.New(t, moto.Env()...).With("VOIDKEYS_DATABASE_URL="+postgres.PasswordURL(t), "VOIDKEYS_DATABASE_PASSWORD_SECRET="+*made.ARN)
	postgres.SetPassword(t, first)

	var said string
	for cause, flag := range map[string]string{
		"holds no password":             *made.ARN, // it is not yet JSON
		"takes a secret's ARN":          first,
		"secretsmanager:GetSecretValue": strings.Replace(*made.ARN, "database", "missing", 1),
	} {
		refused := site.Run("init", "--database-password-secret", flag)
		refused.Exits(1, cause)
		said += refused.Output()
	}

	keep(first)
	token := site.Run("init").OK()
	server := site.Serve()
	client := server.Client(token)
	client.Get("/api/tokens").Want(http.StatusOK)

	// RDS changes the database first, and the secret a moment later.
	postgres.SetPassword(t, second)
	client.Get("/api/tokens").Want(http.StatusServiceUnavailable)
	wantCode(t, client.Post("/api/sign", snapshot).Want(http.StatusServiceUnavailable), "store_unavailable")
	keep(second)
	server.Await("the database", func() bool { return client.Get("/api/tokens").Status == http.StatusOK })
	signingBecomes(t, client, http.StatusOK)
	signs(t, client)
	client.Post("/api/projects/void/keys/rotate", `{}`).Want(http.StatusOK)

	said += server.Output()
	if strings.Contains(said, "hunter") {
		t.Errorf("a password is in the output:\n%s", said)
	}
}

func TestHealthAsksTheServersOwnListener(t *testing.T) {
	t.Parallel()
	for scheme, env := range map[string][]string{"http": nil, "https": {"VOIDKEYS_TLS_CERT=tls.crt", "VOIDKEYS_TLS_KEY=tls.key"}} {
		t.Run(scheme, func(t *testing.T) {
			t.Parallel()
			site := bintest.New(t, env...)
			selfSigned(t, site, "tls")
			server := site.StartServe().Listening()
			server.Await("the start", func() bool { return len(server.Logs("ready")) > 0 })
			port := strings.TrimPrefix(server.URL, scheme+"://127.0.0.1")
			for _, host := range []string{"127.0.0.1", "", "0.0.0.0", "[::]"} {
				site.With("VOIDKEYS_LISTEN="+host+port).Run("health", "--ready").OK()
			}
		})
	}
}

func TestServerThatWaitsForItsDatabaseIsAliveButNotReady(t *testing.T) {
	t.Parallel()
	postgres := pgtest.Start(t)
	site := bintest.New(t, "VOIDKEYS_DATABASE_URL="+postgres.PasswordURL(t))
	server := site.StartServe().Listening()
	site = site.With("VOIDKEYS_LISTEN=" + strings.TrimPrefix(server.URL, "http://"))
	site.Run("health").OK()
	site.Run("health", "--ready").Exits(1, "/readyz answered 503")
	site.Run("health", "--tls-cert", "tls.crt").Exits(1, "the same --listen and --tls-cert")
}

func TestDueCheckLogsItsOutcomeForAlarms(t *testing.T) {
	t.Parallel()
	site := bintest.New(t)
	logs := func(status int, want string, args ...string) {
		t.Helper()
		job := site.Run(args...)
		job.Exits(status)
		var got string
		for _, record := range job.Logs("due check") {
			got += record["msg"].(string)
		}
		if got != want {
			t.Errorf("%s logged %q, want %q", job, got, want)
		}
	}
	logs(1, "due check failed", "rotate", "--if-due") // there is no store
	site.Run("init").OK()
	logs(0, "due check finished", "rotate", "--if-due")
	logs(1, "due check failed", "rotate", "--if-due", "--project", "missing")
	logs(0, "", "rotate")
}

func TestBackupLogsItsOutcomeForAlarms(t *testing.T) {
	t.Parallel()
	site := bintest.New(t)
	logs := func(status int, want string) {
		t.Helper()
		job := site.Run("backup", "voidkeys.jsonl")
		job.Exits(status)
		if got := job.Logs("backup f"); len(got) != 1 || got[0]["msg"] != want {
			t.Errorf("%s logged %v, want %q", job, got, want)
		}
	}
	logs(1, "backup failed") // there is no store
	site.Run("init").OK()
	logs(0, "backup finished")
	logs(1, "backup failed") // the file exists
}
