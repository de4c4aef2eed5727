# shellcheck shell=bash
# Debian packages of any suite and architecture, from the system's mirror, through a private apt
# state: nothing is installed. The script that sources this sets $suite and $architecture.
# shellcheck disable=SC2154

die() {
	echo "${0##*/}: $*" >&2
	exit 1
}

enter_cache() { # NAME: sets $home to that folder of the cache, and locks it until the script ends
	home=$(realpath -m "${KTALLY_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/ktally}/$1")
	state=$home/apt
	mkdir -p "$home"
	exec 9>"$home/lock"
	flock 9
}

private_apt() { # get|cache ARG...
	"apt-$1" -qq -o Dir::Etc::SourceList="$state/sources.list" -o Dir::Etc::SourceParts=- \
		-o Dir::State="$state" -o Dir::State::status=/dev/null \
		-o Dir::Cache="$state" -o Acquire::Languages=none -o Acquire::Retries=3 \
		-o APT::Architecture="$architecture" -o APT::Architectures="$architecture" \
		-o APT::Install-Recommends=false -o APT::Sandbox::User="$(id -un)" "${@:2}"
}

system_mirror() { # SUITE: where the system's sources get it from, even if its lists are gone
	# shellcheck disable=SC2016
	apt-get indextargets --no-release-info --format '$(RELEASE) $(REPO_URI)' |
		awk -v suite="$1" '$1 == suite && !seen++ { print $2 }'
}

read_package_lists() { # SECURITY: unless empty, with the security updates
	local options='[signed-by=/usr/share/keyrings/debian-archive-keyring.gpg]'
	local codename main security

	command -v apt-get >/dev/null || die "guests and cross builds need Debian's apt"
	codename=$(sed -n 's/^VERSION_CODENAME=//p' /etc/os-release)
	main=$(system_mirror "$codename")
	security=$(system_mirror "$codename-security")
	main=${KTALLY_DEBIAN_MIRROR:-$main}
	[[ $main ]] || die "apt knows no Debian mirror; name one in KTALLY_DEBIAN_MIRROR"

	mkdir -p "$state/lists/partial" "$state/archives/partial"
	echo "deb $options $main $suite main" >"$state/sources.list"
	if [[ $1 ]]; then
		security=${security:-${main%/}-security}
		echo "deb $options $security $suite-security main" >>"$state/sources.list"
	fi
	private_apt get --error-on=any update >&2
}

unpack_with_dependencies() { # FOLDER PACKAGE...
	local deb

	private_apt get install -y --download-only "${@:2}" >&2
	for deb in "$state"/archives/*.deb; do
		dpkg -x "$deb" "$1"
		rm "$deb"
	done
	[[ -e $1/lib ]] || ln -s usr/lib "$1/lib"
}
