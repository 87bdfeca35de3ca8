package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os/exec"
	"runtime"

	"github.com/go-json-experiment/json"

	"github.com/voidkeys/voidkeys/internal/acl"
	"github.com/voidkeys/voidkeys/internal/auth/sso"
	"github.com/voidkeys/voidkeys/internal/ops"
	"github.com/voidkeys/voidkeys/sdk/go/client"
)

type loginServerFlag struct {
	URL origin `group:"client" name:"url" default:"http://${listen}" placeholder:"URL" help:"The server, at the address that its --sso-url gives."`
}

type loginCmd struct {
	loginServerFlag

	NoBrowser bool   `help:"Only print the link."`
	Port      uint16 `placeholder:"N" help:"The port of 127.0.0.1 to which the browser comes back, if you forward one with ssh -L. Default: a free one."`
}

func (*loginCmd) Help() string {
	return `For up to an hour, commands that ask this server and are given no token then act as you. The browser must be on this machine.

Example:

    voidkeys login --url https://keys.example.com`
}

func (c *loginCmd) Run(ctx context.Context, con *console) error {
	address := c.URL.plain()
	server, err := newClient(address, client.Options{Attempts: readAttempts})
	if err != nil {
		return err
	}
	var offer sso.Offer
	if err := askLogin(ctx, server, client.Request{Method: http.MethodGet}, &offer); err != nil {
		return err
	}
	if offer.URL != address {
		return usagef("this server signs people in at %.200q; if that is the server you mean, give it as --url", offer.URL)
	}
	waiting, err := sso.Listen(address, c.Port)
	if err != nil {
		return fmt.Errorf("cannot wait for the browser; give another --port: %w", err)
	}
	defer waiting.Close()
	con.note("Sign in at this link, in a browser on this machine:")
	con.note("%s", waiting.Link())
	if !c.NoBrowser {
		openBrowser(waiting.Link())
	}
	redemption, err := waiting.Await(ctx)
	if err != nil {
		return err
	}
	body, err := json.Marshal(redemption)
	if err != nil {
		return err
	}
	var credential sso.Credential
	if err := askLogin(ctx, server, client.Request{Method: http.MethodPost, JSON: body}, &credential); err != nil {
		return err
	}
	return keepLogin(ctx, con, address, credential)
}

func askLogin(ctx context.Context, server *client.Client, request client.Request, into any) error {
	request.Path, request.Open = sso.LoginPath, true
	reply, err := server.Send(ctx, request)
	if failed, ok := errors.AsType[*client.Error](err); ok && failed.Status == http.StatusNotFound {
		return errors.New(`there is no single sign-on at this address; check --url, or use a token, or give "voidkeys serve" the --sso flags`)
	}
	if err != nil {
		return withServerHint(err)
	}
	if json.Unmarshal(reply, into) != nil {
		return errors.New("the reply is not that of a voidkeys server; check --url")
	}
	return nil
}

// keepLogin saves a credential in place of an earlier one, whose session it ends.
func keepLogin(ctx context.Context, con *console, address string, credential sso.Credential) error {
	if earlier, _ := readLogin(address); isLive(earlier) {
		if err := endSession(ctx, address, earlier); err != nil {
			con.warn("the earlier login could not be ended, and lasts until " + stamp(earlier.ExpiresAt))
		}
	}
	if err := saveLogin(address, credential); err != nil {
		return errors.Join(fmt.Errorf("cannot save the login: %w", err), endSession(ctx, address, &credential))
	}
	return con.print("Signed in to %s as %s, with %s, until %s.", address, credential.Name, acl.JoinRoles(credential.Roles), stamp(credential.ExpiresAt))
}

// openBrowser does not report a failure, since the link has been printed.
func openBrowser(link string) {
	command := exec.Command("xdg-open", link)
	switch runtime.GOOS {
	case "darwin":
		command = exec.Command("open", link)
	case "windows":
		command = exec.Command("rundll32", "url.dll,FileProtocolHandler", link)
	}
	go func() { _ = command.Run() }()
}

type logoutCmd struct{ loginServerFlag }

func (*logoutCmd) Help() string { return example("logout --url https://keys.example.com") }

func (c *logoutCmd) Run(ctx context.Context, con *console) error {
	address := c.URL.plain()
	login, err := readLogin(address)
	if err != nil {
		return err
	}
	if login == nil {
		return con.print("You were not signed in to %s.", address)
	}
	// While the session may still work, the file stays, since nothing else here could end it.
	if err := endSession(ctx, address, login); err != nil && isLive(login) {
		return fmt.Errorf("you are still signed in, until %s or until this command succeeds: %w", stamp(login.ExpiresAt), err)
	}
	if err := removeLogin(address); err != nil {
		return err
	}
	return con.print("Signed out of %s.", address)
}

// endSession succeeds too if the session has ended already.
func endSession(ctx context.Context, address string, login *sso.Credential) error {
	server, err := newClient(address, client.Options{Token: login.Token})
	if err != nil {
		return err
	}
	_, err = server.Send(ctx, client.Request{Method: ops.SignOut.Method, Path: ops.SignOut.Path})
	if failed, ok := errors.AsType[*client.Error](err); ok && failed.Status == http.StatusUnauthorized {
		return nil
	}
	return withServerHint(err)
}
