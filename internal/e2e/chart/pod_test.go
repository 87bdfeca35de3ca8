//go:build helm

package chart

import (
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/voidkeys/voidkeys/internal/testenv/bintest"
)

// A pod is one that the API server has admitted. The test plays its kubelet.
type pod struct {
	Metadata struct{ Labels map[string]string }
	Spec     struct {
		InitContainers, Containers    []container
		Volumes                       []volume
		EnableServiceLinks            bool
		TerminationGracePeriodSeconds int
	}
	r *release
}

type container struct {
	Image        string
	Args         []string
	Env          []struct{ Name, Value string }
	VolumeMounts []struct{ Name, MountPath string }
	Ports        []struct {
		Name          string
		ContainerPort int
	}
	StartupProbe, LivenessProbe, ReadinessProbe probe
}

type probe struct {
	HTTPGet struct{ Scheme, Port, Path string }
}

type volume struct {
	Name   string
	Secret *struct {
		SecretName string
		Items      []item
	}
}

type item struct{ Key, Path string }

// pod creates one from the template of a Deployment, Job or CronJob. Pod Security is enforced only on pods.
func (r *release) pod(owner string) *pod {
	type spec struct{ Template map[string]any }
	var object struct {
		Spec struct {
			Template    map[string]any
			JobTemplate struct{ Spec spec }
		}
	}
	decode(r.Admin.Get(owner).Want(http.StatusOK), &object)
	template := object.Spec.Template
	if template == nil {
		template = object.Spec.JobTemplate.Spec.Template
	}
	template["metadata"].(map[string]any)["generateName"] = "pod-"
	p := &pod{r: r}
	decode(r.Admin.Post(core+"pods", template).Want(http.StatusCreated), p)
	if p.Spec.EnableServiceLinks {
		r.t.Errorf("pods of %s would get a variable for each Service", owner)
	}
	return p
}

// mount writes a container's secrets under a site's folder, which stands for its root.
func (p *pod) mount(c container, site *bintest.Site) {
	for _, mount := range c.VolumeMounts {
		for _, v := range p.Spec.Volumes {
			if v.Name != mount.Name || v.Secret == nil {
				continue
			}
			var secret struct{ Data map[string][]byte }
			decode(p.r.Admin.Get(core+"secrets/"+v.Secret.SecretName).Want(http.StatusOK), &secret)
			items := v.Secret.Items
			if items == nil {
				for key := range secret.Data {
					items = append(items, item{key, key})
				}
			}
			if err := os.MkdirAll(site.Path(mount.MountPath), 0o700); err != nil {
				p.r.t.Fatal(err)
			}
			for _, item := range items {
				site.Write(filepath.Join(mount.MountPath, item.Path), secret.Data[item.Key])
			}
		}
	}
}

// site changes only a container's paths, and its ports, which become free ones on loopback.
func (p *pod) site(c container) *bintest.Site {
	site := bintest.New(p.r.t)
	p.mount(c, site)
	for _, variable := range c.Env {
		value := strings.ReplaceAll(variable.Value, "$$", "$")
		if strings.HasPrefix(value, "/") {
			value = site.Path(value)
		}
		for _, port := range c.Ports {
			if value == ":"+strconv.Itoa(port.ContainerPort) {
				value = "127.0.0.1:0"
			}
		}
		site.Env = append(site.Env, variable.Name+"="+value)
	}
	return site
}

func (p *pod) init() *bintest.Process {
	c := p.Spec.InitContainers[0]
	return p.site(c).Run(c.Args...)
}

// run runs a job's pod to its end.
func (p *pod) run() *bintest.Process {
	p.init().OK()
	c := p.Spec.Containers[0]
	return p.site(c).Run(c.Args...)
}

type server struct {
	*bintest.Process
	container
	pod  *pod
	site *bintest.Site
}

// serve returns once all probes pass.
func (p *pod) serve() *server {
	p.init().OK()
	c := p.Spec.Containers[0]
	s := &server{container: c, pod: p, site: p.site(c)}
	s.Process = s.site.Start(c.Args...)
	s.Await("the probes", func() bool {
		return s.passes(c.StartupProbe) && s.passes(c.ReadinessProbe) && s.passes(c.LivenessProbe)
	})
	return s
}

// client calls a port, each of which is named for its listener.
func (s *server) client(port, token string) *bintest.Client {
	client := bintest.NewClient(s.pod.r.t, s.ListenerURL(port), token)
	client.Transport.TLSClientConfig = s.pod.r.Admin.Transport.TLSClientConfig
	return client
}

func (s *server) passes(p probe) bool {
	client := s.client(p.HTTPGet.Port, "")
	_, address, _ := strings.Cut(client.URL, "://")
	client.URL = strings.ToLower(p.HTTPGet.Scheme) + "://" + address
	reply, err := client.Try(http.MethodGet, p.HTTPGet.Path, nil)
	return err == nil && reply.Status == http.StatusOK
}

// sign returns the key list of a server that can sign.
func (s *server) sign() bintest.KeyList {
	snapshot := []byte("hello")
	signature := s.client("main", s.pod.r.secrets["admin"]).Sign(snapshot)
	list := s.client("public", "").Keys()
	if err := list.Verify(snapshot, signature); err != nil {
		s.pod.r.t.Fatal(err)
	}
	return list
}
