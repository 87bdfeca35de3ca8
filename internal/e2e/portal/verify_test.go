package portal

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	cdpbrowser "github.com/chromedp/cdproto/browser"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/voidkeys/voidkeys/internal/testenv/bintest"
	"github.com/voidkeys/voidkeys/internal/testenv/evidencetest"
	"github.com/voidkeys/voidkeys/internal/testenv/storetest"
)

var jargon = regexp.MustCompile(`(?i)merkle|\btree|checkpoint|\broot|\bhash`)

// story is some files, and phrases of the verdict on them.
type story struct{ files, says string }

func TestVerifyPageGivesOneVerdictOnlineAndAsASavedFile(t *testing.T) {
	t.Parallel()
	b := newBrowser(t)
	h := evidencetest.NewHistory(t)
	writeOddFiles(h)
	withEvidence := []story{
		{"genuine.txt after.evidence", "Genuine|by the service’s clock|never stolen"},
		{"rotated.txt rotated.txt.sig after.evidence", "Genuine"},
		{"webhook.json after.evidence", "Genuine|The snapshot inside|nothing about the rest"},
		{"kept.txt after.evidence", "Genuine|has kept this signature"},
		{"later.txt mailed.eml", "Genuine|has kept this signature"},
		{"withdrawn.txt after.evidence", "Withdrawn"},
		{"altered.txt after.evidence", "Not proved|does not cover this file"},
		{"genuine.txt cut.evidence", "Not proved|damaged"},
		{"genuine.txt", "One more file is needed|holds no signature"},
		{"genuine.txt.sig after.evidence", "One more file is needed|Add the file that was signed"},
		{"genuine.txt kept.txt after.evidence", "do not go together|genuine.txt, kept.txt"},
		{"<img>.txt after.evidence", "Genuine|“<img>.txt”"},
	}

	b.open(onlyQuestions(t, h.Server.URL) + "/verify")
	b.verdicts(h.Site, withEvidence...)
	b.verdicts(h.Site,
		story{"genuine.txt genuine.txt.sig", "Genuine|still counts|Only the date depends"},
		story{"webhook.json", "Genuine|The snapshot inside"},
		story{"later.txt later.txt.sig", "Genuine|has kept this signature"},
		story{"later.txt before.evidence", "Genuine|has kept this signature"},
		story{"withdrawn.txt withdrawn.txt.sig", "Withdrawn"},
		story{"withdrawn.txt before.evidence", "Withdrawn"},
		story{"altered.txt genuine.txt.sig", "Not genuine"},
		story{"genuine.txt stranger.sig", "Unknown signer|“<b>stranger</b>”"},
	)
	// With the ledger's key, a thief gets no forgery past the live list, and no date from the future past any page.
	forged, stolenKey := evidencetest.Forge(t, h.After, time.Now())
	postdated, _ := evidencetest.Forge(t, h.After, time.Now().AddDate(1, 0, 0))
	h.Write("forged.evidence", forged)
	h.Write("postdated.evidence", postdated)
	b.fill("key", stolenKey)
	b.verdicts(h.Site, story{"withdrawn.txt forged.evidence", "Withdrawn"}, story{"genuine.txt postdated.evidence", "in the future"})
	b.fill("key", h.Key)

	b.savePage(h.Site)
	h.Write("as-it-stood.html", []byte("<!doctype html>"+run(b, chromedp.Evaluate[string]("document.documentElement.outerHTML"))))
	h.Server.Stop()

	b.open("file://" + h.Path("verify.html"))
	b.sees("#key", h.Key)
	b.verdicts(h.Site, withEvidence...)
	b.verdicts(h.Site,
		story{"withdrawn.txt forged.evidence", "Not proved|does not vouch"},
		story{"genuine.txt genuine.txt.sig", "One more file is needed|Add the evidence"},
		story{"withdrawn.txt before.evidence", "Genuine|still counted on|cannot show it"},
	)

	b.open("file://" + h.Path("as-it-stood.html"))
	b.lacks("main", "in the future", "postdated.evidence")
	b.verdicts(h.Site, story{"genuine.txt after.evidence", "Genuine|still counted on"})
	b.retype("Project", "news")
	b.arrives("#verdict", "From another sender")
	b.retype("Project", "void")
	b.retype("Ledger key", h.Key[1:])
	b.arrives("#verdict", "is incomplete")
}

func TestVerifyPageTrustsItsOwnLedgerKeyAndThoseThatItHandedOverTo(t *testing.T) {
	t.Parallel()
	b := newBrowser(t)
	s, forger := evidencetest.Start(t, "--public-listen", "127.0.0.1:0"), evidencetest.Start(t)
	forger.Sign("forged.txt")
	forger.Gather(s.Path("forged.evidence"), "forged.txt").OK()
	s.Write("forged.txt", evidencetest.Snapshot("forged.txt"))
	s.Sign("old.txt")
	s.Gather("old.evidence", "old.txt").OK()
	b.open(s.Server.ListenerURL("public") + "/verify")
	b.verdicts(s.Site, story{"old.txt old.txt.sig", "Genuine"}, story{"forged.txt forged.evidence", "Not proved"})
	b.savePage(s.Site)

	pinned := s.Key
	restored := restore(s)
	restored.Sign("new.txt")
	restored.Gather("new.evidence", "new.txt").OK()
	b.open("file://" + s.Path("verify.html"))
	b.verdicts(restored.Site, story{"new.txt new.evidence", "Genuine"})
	b.verdicts(s.Site, story{"forged.txt forged.evidence", "Not proved"})

	b.open(restored.Server.URL + "/verify")
	b.sees("#key", pinned)
	b.verdicts(restored.Site, story{"new.txt new.txt.sig", "Genuine"})
	b.verdicts(s.Site, story{"old.txt old.evidence", "Genuine"})
}

func TestVerifyPageTakesDroppedFilesAndSaysWhatTheBrowserLacks(t *testing.T) {
	t.Parallel()
	b := newBrowser(t)
	s := evidencetest.Start(t)
	s.Sign("a.txt")
	b.open(s.Server.URL + "/verify")
	b.tabTo("Choose files")
	for _, name := range []string{"a.txt.sig", "a.txt"} {
		b.eval(`{ const dataTransfer = new DataTransfer(); dataTransfer.items.add(new File([%q], %q));
			document.body.dispatchEvent(new DragEvent("drop", {dataTransfer, bubbles: true})) }`, s.Read(name), name)
	}
	b.arrives("[role=status]", "Genuine")
	b.tabTo("Remove")
	b.press(kb.Enter)
	b.arrives("[role=status]", "One more file is needed")

	// Each script makes this browser like one that lacks something.
	for _, lack := range []struct{ script, says string }{
		{`SubtleCrypto.prototype.generateKey = () => Promise.reject(new DOMException("", "NotSupportedError"))`, "cannot check signatures"},
		{`delete Crypto.prototype.subtle`, "only on secure pages"},
	} {
		params := page.AddScriptToEvaluateOnNewDocumentParams{Source: lack.script}
		storetest.Must(chromedp.Call(b.ctx, page.AddScriptToEvaluateOnNewDocument, params))
		b.open(s.Server.URL + "/verify")
		b.arrives("[role=status]", lack.says)
	}
}

// restore gives the ledger a new name and key, to which the old key hands over.
func restore(s *evidencetest.Signer) *evidencetest.Signer {
	s.Server.Stop()
	s.Run("ledger", "export", "mirror").OK()
	s.Run("backup", "saved.jsonl").OK()
	restored := &evidencetest.Signer{Site: s.With("VOIDKEYS_DATA_DIR=restored", "VOIDKEYS_KMS_KEY=file:"+s.Data("wrap.key"))}
	restored.Run("restore", "saved.jsonl", "--keys", "mirror/keys", "--ledger", "mirror").OK()
	restored.Run("resume", "--yes").OK()
	restored.Serve()
	return restored
}

func writeOddFiles(h evidencetest.History) {
	genuine, signature := h.Read(evidencetest.Genuine), h.Read(evidencetest.Genuine+".sig")
	h.Write("altered.txt", bytes.ToUpper(genuine))
	h.Write("<img>.txt", genuine)
	h.Write("stranger.sig", bytes.Replace(signature, []byte(h.Admin.Keys().Active), []byte("<b>stranger</b>"), 1))
	h.Write("webhook.json", fmt.Appendf(nil, "\ufeff"+`{"document":{"snapshotBytes":%q,"snapshotSignature":%s}}`,
		base64.StdEncoding.EncodeToString(genuine), signature))
	h.Write("mailed.eml", []byte("You wrote:\r\n> "+strings.ReplaceAll(string(h.After), "\n", " \r\n> ")))
	h.Write("cut.evidence", h.After[:len(h.After)-60])
}

// onlyQuestions stands before a server, and fails the test on any request that could carry a snapshot.
func onlyQuestions(t *testing.T, server string) string {
	allowed := regexp.MustCompile(`^/verify(\?project=void)?$|^/api/projects/void/(keys|receipts/[\w-]{86}(\?size=\d+)?)$`)
	forward := httputil.NewSingleHostReverseProxy(storetest.Must(url.Parse(server)))
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodGet || r.ContentLength != 0 || !allowed.MatchString(r.RequestURI) {
			t.Errorf("the page sent %s %s", r.Method, r.RequestURI)
		}
		forward.ServeHTTP(w, r)
	}))
	t.Cleanup(proxy.Close)
	return proxy.URL
}

// verdicts chooses each story's files in turn.
func (b *browser) verdicts(site *bintest.Site, stories ...story) {
	b.t.Helper()
	for _, s := range stories {
		b.eval(`for (let remove; (remove = document.querySelector("#files button")); ) remove.click()`)
		var paths []string
		for name := range strings.FieldsSeq(s.files) {
			paths = append(paths, site.Path(name))
		}
		run(b, chromedp.SetUploadFiles("#choose", paths))
		bintest.Eventually(b.t, "a verdict on "+s.files, func() bool { return b.text("#verdict h2") != "" })
		b.sees("#verdict", strings.Split(s.says, "|")...)
		if word := jargon.FindString(run(b, chromedp.Evaluate[string](`document.querySelector("#verdict").innerText`))); word != "" {
			b.t.Errorf("the verdict on %s says %q", s.files, word)
		}
	}
}

// savePage follows the page's link, which leaves verify.html in the site's folder.
func (b *browser) savePage(site *bintest.Site) {
	b.t.Helper()
	storetest.Must(chromedp.CallBrowser(b.ctx, cdpbrowser.SetDownloadBehavior,
		cdpbrowser.SetDownloadBehaviorParams{Behavior: "allow", DownloadPath: site.Path()}))
	b.tabTo("Save this page")
	b.press(kb.Enter)
	bintest.Eventually(b.t, "the saved page", func() bool {
		saved, _ := os.ReadFile(site.Path("verify.html"))
		return bytes.HasSuffix(saved, []byte("</html>\n"))
	})
}

// retype replaces the text of a field, by keyboard.
func (b *browser) retype(label, text string) {
	b.t.Helper()
	b.tabTo(label)
	b.eval(`document.activeElement.select()`)
	b.press(text)
}
