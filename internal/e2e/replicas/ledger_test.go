package replicas

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/voidkeys/voidkeys/internal/testenv/bintest"
	"github.com/voidkeys/voidkeys/internal/testenv/kmstest"
	"github.com/voidkeys/voidkeys/internal/testenv/ledgertest"
	. "github.com/voidkeys/voidkeys/internal/testenv/storetest"
	"github.com/voidkeys/voidkeys/internal/wire"
)

func TestKeepingNeedsNoKMSOnARunningServer(t *testing.T) {
	t.Parallel()
	kms := kmstest.Start(t)
	site := bintest.New(t, append(kms.Env(), "VOIDKEYS_KMS_KEY="+kms.CreateKey())...)
	token := site.Run("init").OK()
	c := site.Serve().Client(token)
	var signed bintest.Signature
	c.Post("/api/sign?receipt=true", snapshot).Want(http.StatusOK).Decode(&signed)

	kms.Fail(kmstest.Throttle)
	reply := c.Post("/api/projects/void/keys/"+signed.KeyID+"/revoke", map[string]any{"reason": "stolen", "keepUntil": time.Now()}).Want(http.StatusOK)
	list := Must(wire.ParseKeyList(reply.Body))
	kept := list.Revoked[0].Kept
	receipt := c.Get(fmt.Sprint("/api/receipts/", base64.RawURLEncoding.EncodeToString(signed.Sig), "?size=", kept.Size)).Want(http.StatusOK)
	proved := Must(ledgertest.Receipt(c.Get("/api/ledger").Text("key"), string(receipt.Body)))
	if list.Active != "" || !bytes.Equal(proved.Checkpoint.Hash, kept.Root[:]) {
		t.Errorf("the list is %s, and the receipt\n%s", reply.Body, receipt.Body)
	}
}
