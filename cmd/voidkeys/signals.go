package main

import (
	"context"
	"log/slog"
	"os"
	"os/signal"
	"syscall"
)

// untilStopped ends ctx at any signal that would end a command, so that it can save its work. It respects nohup.
func untilStopped(ctx context.Context) (context.Context, context.CancelFunc) {
	if signal.Ignored(syscall.SIGHUP) {
		return signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	}
	return signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
}

// surviveHangUps keeps a server running when a tool sends SIGHUP to have it reload its files, as it does by itself.
func surviveHangUps(log *slog.Logger) {
	hangUps := make(chan os.Signal, 1)
	signal.Notify(hangUps, syscall.SIGHUP)
	go func() {
		for range hangUps {
			log.Info("SIGHUP changes nothing: certificates and secrets are read again within a second of being replaced")
		}
	}()
}
