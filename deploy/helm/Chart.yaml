apiVersion: v2
name: voidkeys
description: Keeps Ed25519 keys wrapped by AWS KMS, signs snapshots and delivers signed webhooks
type: application
version: 0.3.0
appVersion: 0.3.0
kubeVersion: ">=1.30.0-0"
