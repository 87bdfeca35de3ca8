# Sourced by .ci/run. Each file in .ci/slow is a slow step: its inputs (as git pathspecs), the packages
# that it needs, and a function named check. .ci/passed holds a hash of the inputs with which each last
# passed. That folder is committed, so a fresh clone on a new machine skips the same steps.

is_slow() { [[ -f .ci/slow/$1 ]]; }

# Only subshells load a step, so its tools and names reach no other.
load() {
	inputs=() debian=() conda=() go_programs=()
	source ".ci/slow/$1"
}

hash_inputs() (
	load "$1"
	{
		printf '%s\n' "${conda[@]}"
		git ls-files -z --cached --others --exclude-standard -- ".ci/slow/$1" "${inputs[@]}" | LC_ALL=C sort -zu |
			while IFS= read -rd '' file; do
				[[ ! -f $file ]] || sha256sum "$file"
			done
	} | sha256sum | cut -d ' ' -f 1
)

has_passed() { [[ -f .ci/passed/$1 && $(<".ci/passed/$1") == "$(hash_inputs "$1")" ]]; }

debian_packages_of() (
	load "$1"
	echo "${debian[@]}"
)

use_tools() {
	use from_conda "${conda[@]}"
	use from_go "${go_programs[@]}"
}

install_tools_of() (
	load "$1"
	use_tools
)

# The old record goes first, so a step that fails is not skipped next time. CI leaves the checkout as it is.
run_slow() (
	hash=$(hash_inputs "$1")
	[[ -n ${CI:-} ]] || rm -f ".ci/passed/$1"
	load "$1"
	use_tools
	check
	[[ -z ${CI:-} ]] || return 0
	mkdir -p .ci/passed
	echo "$hash" >".ci/passed/$1"
	echo "== $1 passed; commit .ci/passed/$1 if it has changed"
)
