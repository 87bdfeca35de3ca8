# Builds a release into dist, and publishes nothing. See docs/testing.md.
version: 2
project_name: voidkeys

builds:
  - main: ./cmd/voidkeys
    env: [CGO_ENABLED=0]
    goos: [linux, darwin, windows]
    goarch: [amd64, arm64]
    # No path, time or user of the builder reaches a binary or an archive, so a commit always gives the same bytes.
    flags: [-trimpath, -buildvcs=true]
    ldflags: ["-s -w -X main.release={{ .Version }}"]
    mod_timestamp: "{{ .CommitTimestamp }}"

archives:
  - formats: [tar.gz]
    format_overrides:
      - goos: windows
        formats: [zip]
    builds_info: { owner: root, group: root, mode: 0o755, mtime: "{{ .CommitDate }}" }
    files:
      - src: "{README,CHANGELOG}.md"
        info: { owner: root, group: root, mode: 0o644, mtime: "{{ .CommitDate }}" }

sboms:
  - artifacts: archive
    args: [$artifact, --output, spdx-json=$document]
    env: [SYFT_CHECK_FOR_APP_UPDATE=false]

checksum:
  name_template: SHA256SUMS

changelog:
  disable: true

release:
  disable: true
