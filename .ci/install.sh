# Sourced by .ci/run. Installs what is missing, into the system or into $cache.

# Both the terraform and the deploy step use these.
terraform_packages=(
	terraform=1.15.5
	terraform-provider-aws=6.46.0
	terraform-provider-random=3.9.0
	tflint
)

# install_debian PACKAGE...
install_debian() {
	local package missing=()
	for package in "$@"; do
		[[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
	done
	((${#missing[@]})) || return 0
	apt-get update -qq
	without_services env DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends "${missing[@]}"
}

# Debian starts a server when its package is installed, unless policy-rc.d forbids it. The tests start
# their own on loopback. The machine's policy, if it has one, is put back whatever happens.
without_services() (
	policy=/usr/sbin/policy-rc.d
	[[ ! -e $policy && ! -L $policy ]] || mv "$policy" "$policy.voidkeys-ci"
	trap 'rm -f "$policy"; [[ ! -e $policy.voidkeys-ci && ! -L $policy.voidkeys-ci ]] || mv "$policy.voidkeys-ci" "$policy"' EXIT
	printf '#!/bin/sh\nexit 101\n' >"$policy"
	chmod +x "$policy"
	"$@"
)

# install_once INSTALLER PACKAGE... sets $prefix to a folder that holds the packages. It is named for
# their list and marked once complete, so neither a changed list nor an interrupted install is
# mistaken for a finished one.
install_once() {
	prefix=$cache/$1-$(cksum <<<"$*" | cut -d ' ' -f 1)
	[[ ! -e $prefix/.complete ]] || return 0
	rm -rf "$prefix"
	"$@"
	touch "$prefix/.complete"
}

from_conda() { micromamba create -q -y -p "$prefix" -c conda-forge "$@"; }
from_npm() { npm install --prefix "$prefix" --ignore-scripts --no-audit --no-fund --no-package-lock "$@"; }
# A copy of our go.mod has them use our versions of what we share, above all SQLite, which is then compiled already.
from_go() (
	mkdir -p "$prefix/bin"
	cp go.mod go.sum "$prefix"
	cd "$prefix"
	go get "$@"
	go build -o bin/ "${@%@*}"
)

# use INSTALLER PACKAGE... installs the packages, if there are any, and puts their programs on PATH.
use() {
	(($# > 1)) || return 0
	install_once "$@"
	PATH=$prefix/bin:$PATH
}
