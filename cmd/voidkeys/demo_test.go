//go:build unix

package main

import (
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/voidkeys/voidkeys/internal/testenv/bintest"
)

func TestDemoTouchesNothingOfTheUsersAndLeavesNothingBehind(t *testing.T) {
	t.Parallel()
	theirs := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		t.Errorf("the demo sent %s %s to the user's server", r.Method, r.URL)
	}))
	t.Cleanup(theirs.Close)
	home, address := t.TempDir(), theirs.Listener.Addr().String()
	env := []string{
		"HOME=" + home, "TMPDIR=" + home, "XDG_CONFIG_HOME=" + home,
		"VOIDKEYS_DATA_DIR=" + filepath.Join(home, "store"), "VOIDKEYS_LEDGER_MIRROR=" + filepath.Join(home, "mirror"),
		"VOIDKEYS_DATABASE_URL=postgres://" + address + "/theirs", "VOIDKEYS_METRICS_LISTEN=" + address,
		"VOIDKEYS_KMS_KEY=alias/theirs", "VOIDKEYS_TOKEN=theirs", "VOIDKEYS_ADMIN_TOKEN=theirs", "VOIDKEYS_MAX_SNAPSHOT=nonsense",
		"AWS_REGION=eu-west-1", "AWS_ACCESS_KEY_ID=theirs", "AWS_SECRET_ACCESS_KEY=theirs", "OTEL_BSP_SCHEDULE_DELAY=1",
	}
	for _, name := range []string{"VOIDKEYS_URL", "OTEL_EXPORTER_OTLP_ENDPOINT", "AWS_ENDPOINT_URL", "HTTP_PROXY", "HTTPS_PROXY"} {
		env = append(env, name+"="+theirs.URL)
	}
	site := bintest.New(t, env...)

	leftNothing := func(output string) {
		t.Helper()
		for _, folder := range []string{home, site.Path()} {
			if left, err := os.ReadDir(folder); err != nil || len(left) > 0 {
				t.Errorf("%s holds %v: %v", folder, left, err)
			}
		}
		server := regexp.MustCompile(`--url http://(\S+)`).FindStringSubmatch(output)[1]
		// Another test may take the port for a while, but a server that was left would keep it.
		bintest.Eventually(t, "the demo's port to be free", func() bool {
			listener, err := net.Listen("tcp", server)
			return err == nil && listener.Close() == nil
		})
	}

	whole := site.Run("demo")
	whole.OK()
	story := regexp.MustCompile(`(?s)verify forged.txt.*verified:.*voidkeys withdraw.*verify forged.txt.*withdrawn.*--evidence.*verified: 3 `)
	if output := whole.Output(); !story.MatchString(output) || madeToken.MatchString(output) {
		t.Errorf("the demo left out a step, or showed a token:\n%s", output)
	}
	leftNothing(whole.Output())

	cut := site.Start("demo")
	bintest.Eventually(t, "the demo's server", func() bool { return strings.Contains(cut.Stdout(), "--url") })
	cut.Signal(os.Interrupt)
	cut.Wait() // a stalled test may signal too late, so either outcome is allowed
	leftNothing(cut.Output())
}
