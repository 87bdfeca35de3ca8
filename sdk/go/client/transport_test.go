package client_test

import (
	"context"
	"net/http"
	"net/http/httptrace"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/voidkeys/voidkeys/sdk/go/client"
)

func TestCallsThatAreMadeAtOnceKeepTheirConnections(t *testing.T) {
	t.Parallel()
	const callers = 8
	var arrived, ended sync.WaitGroup
	arrived.Add(callers)
	keys, _ := serve(t, client.Options{Attempts: 1}, func(w http.ResponseWriter, _ *http.Request) {
		arrived.Done()
		arrived.Wait()
		_, _ = w.Write([]byte("{}"))
	})
	var kept atomic.Int64
	ctx := httptrace.WithClientTrace(context.Background(), &httptrace.ClientTrace{PutIdleConn: func(err error) {
		if err == nil {
			kept.Add(1)
		}
	}})
	for range callers {
		ended.Go(func() {
			if _, err := keys.Send(ctx, client.Request{Method: "GET", Path: "/api/keys", Open: true}); err != nil {
				t.Error(err)
			}
		})
	}
	ended.Wait()
	if kept.Load() <= http.DefaultMaxIdleConnsPerHost {
		t.Errorf("%d of %d connections were kept", kept.Load(), callers)
	}
}
