package api

import (
	"net/http"
	"time"

	"github.com/voidkeys/voidkeys/internal/delivery/endpoint"
	"github.com/voidkeys/voidkeys/internal/delivery/webhook"
	"github.com/voidkeys/voidkeys/internal/wire/secret"
)

const (
	settingsUsage = `any of url, name, headers, format, environment, eventTypes, tenantId, hubId, retryLimit and description`
	actionUsage   = "send {}, or no body"
)

func listEndpoints(c *call) error {
	var f webhook.EndpointFilter
	page, err := c.readPage(params{"status": (*string)(&f.Status), "name": &f.Name, "tenantId": &f.TenantID})
	if err != nil {
		return err
	}
	return c.ok(c.backend.Webhooks.Endpoints(c.ctx(), c.caller, c.project, f, page))
}

func createEndpoint(c *call) error {
	var request struct {
		endpoint.Spec
		Secret string `json:"secret"`
	}
	if err := c.readJSON(adminBody, &request, `send {"url":"https://…"}, with secret and `+settingsUsage+` if wanted`); err != nil {
		return err
	}
	e, shared, err := c.backend.Webhooks.CreateEndpoint(c.ctx(), c.caller, c.project, request.Spec, secret.Text(request.Secret))
	if err != nil {
		return err
	}
	c.header().Set("Location", "/api/projects/"+c.project+"/endpoints/"+e.ID)
	return c.reply(http.StatusCreated, struct {
		endpoint.Endpoint
		Secret string `json:"secret"`
	}{e, string(shared.Reveal())})
}

func getEndpoint(c *call) error {
	return c.ok(c.backend.Webhooks.Endpoint(c.ctx(), c.caller, c.project, c.Param("id")))
}

func updateEndpoint(c *call) error {
	var spec endpoint.Spec
	if err := c.readJSON(adminBody, &spec, `send an object with `+settingsUsage); err != nil {
		return err
	}
	return c.ok(c.backend.Webhooks.UpdateEndpoint(c.ctx(), c.caller, c.project, c.Param("id"), spec))
}

func deleteEndpoint(c *call) error {
	if err := c.readQuery(nil); err != nil {
		return err
	}
	if err := c.backend.Webhooks.DeleteEndpoint(c.ctx(), c.caller, c.project, c.Param("id")); err != nil {
		return err
	}
	c.header()["Cache-Control"] = noStore
	return c.NoContent(http.StatusNoContent)
}

func pauseEndpoint(c *call) error {
	if err := c.readOptionalJSON(&struct{}{}, actionUsage); err != nil {
		return err
	}
	return c.ok(c.backend.Webhooks.Pause(c.ctx(), c.caller, c.project, c.Param("id")))
}

func resumeEndpoint(c *call) error {
	if err := c.readOptionalJSON(&struct{}{}, actionUsage); err != nil {
		return err
	}
	return c.ok(c.backend.Webhooks.Resume(c.ctx(), c.caller, c.project, c.Param("id")))
}

func testEndpoint(c *call) error {
	if err := c.readOptionalJSON(&struct{}{}, actionUsage); err != nil {
		return err
	}
	return c.accepted(c.backend.Webhooks.SendTest(c.ctx(), c.caller, c.project, c.Param("id")))
}

func replayEndpoint(c *call) error {
	var request struct {
		Since time.Time `json:"since"`
	}
	if err := c.readJSON(adminBody, &request, `send {"since":"2027-01-31T00:00:00Z"}`); err != nil {
		return err
	}
	return c.accepted(c.backend.Webhooks.Replay(c.ctx(), c.caller, c.project, c.Param("id"), request.Since))
}

func rotateSecret(c *call) error {
	var request struct {
		ActivatesAt time.Time `json:"activatesAt"`
		Secret      string    `json:"secret"`
	}
	if err := c.readOptionalJSON(&request, "send {}, with activatesAt and secret if wanted"); err != nil {
		return err
	}
	e, shared, err := c.backend.Webhooks.RotateSecret(c.ctx(), c.caller, c.project, c.Param("id"), secret.Text(request.Secret), request.ActivatesAt)
	return c.ok(struct {
		Secret      string    `json:"secret"`
		ActivatesAt time.Time `json:"activatesAt"`
		Warning     string    `json:"warning,omitzero"`
	}{string(shared.Reveal()), e.SecretActivatesAt, e.Warning}, err)
}
