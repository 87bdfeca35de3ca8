//go:build kubernetes

package clients

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/voidkeys/voidkeys/internal/testenv/bintest"
	"github.com/voidkeys/voidkeys/internal/testenv/kubetest"
)

const (
	namespace       = "newsroom"
	serviceAccounts = "/api/v1/namespaces/" + namespace + "/serviceaccounts"
)

// A cluster has the namespace of the workloads.
type cluster struct {
	*kubetest.Cluster
	t *testing.T
}

func startCluster(t *testing.T) *cluster {
	c := &cluster{kubetest.Start(t), t}
	c.create("/api/v1/namespaces", `{"metadata":{"name":%q}}`, namespace)
	return c
}

// An object is the little that the test reads of what it creates.
type object struct {
	Metadata struct {
		UID string `json:"uid"`
	} `json:"metadata"`
	Status struct {
		Token string `json:"token"`
	} `json:"status"`
}

func (c *cluster) create(path, format string, args ...any) (made object) {
	c.t.Helper()
	c.Admin.Post(path, fmt.Sprintf(format, args...)).Want(http.StatusCreated).Decode(&made)
	return made
}

// openDiscovery lets anyone read the issuer's keys, which by default only service accounts may.
func (c *cluster) openDiscovery() {
	anonymous := bintest.NewClient(c.t, c.URL, "")
	anonymous.Transport.TLSClientConfig = c.Admin.Transport.TLSClientConfig
	anonymous.Get("/.well-known/openid-configuration").Want(http.StatusForbidden)
	c.create("/apis/rbac.authorization.k8s.io/v1/clusterrolebindings", `{
		"metadata": {"name": "public-issuer-discovery"},
		"roleRef": {"kind": "ClusterRole", "name": "system:service-account-issuer-discovery"},
		"subjects": [{"kind": "Group", "name": "system:unauthenticated"}]
	}`)
	c.AwaitOK(anonymous, "/.well-known/openid-configuration")
}

// addWorkload creates a service account and a pod of one name, and returns the account's uid.
func (c *cluster) addWorkload(name string) string {
	account := c.create(serviceAccounts, `{"metadata":{"name":%q}}`, name)
	c.create("/api/v1/namespaces/"+namespace+"/pods",
		`{"metadata":{"name":%[1]q},"spec":{"serviceAccountName":%[1]q,"containers":[{"name":"main","image":"none"}]}}`, name)
	return account.Metadata.UID
}

// jwt asks for what the kubelet would project into a pod. With no audience, that is the pod's default token.
func (c *cluster) jwt(name string, audiences ...string) string {
	return c.create(serviceAccounts+"/"+name+"/token",
		`{"spec":{"audiences":%q,"expirationSeconds":600,"boundObjectRef":{"apiVersion":"v1","kind":"Pod","name":%q}}}`,
		audiences, name).Status.Token
}
