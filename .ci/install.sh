#!/bin/sh
# Installs a release of bgsup into ~/.local/bin, or into $BGSUP_INSTALL_DIR.
# $BGSUP_DOWNLOAD_URL names another place that has the release's files, and $BGSUP_TARGET another build.
set -eu

fail() {
    echo "bgsup was not installed: $*" >&2
    exit 1
}

this_target() {
    case $(uname -m) in
    x86_64 | amd64) cpu=x86_64 ;;
    aarch64 | arm64) cpu=aarch64 ;;
    *) fail "there is no build for $(uname -m); build it with cargo" ;;
    esac
    case $(uname -s) in
    Linux) echo "$cpu-unknown-linux-musl" ;;
    Darwin) echo "$cpu-apple-darwin" ;;
    *) fail "there is no build for $(uname -s); bgsup runs on Linux and macOS" ;;
    esac
}

checksum() {
    if command -v sha256sum >/dev/null; then sha256sum; else shasum -a 256; fi <"$1" | cut -d' ' -f1
}

# All of it is in functions, so that a download that was cut short runs nothing.
main() {
    # The release workflow puts the tag's own address here.
    url=${BGSUP_DOWNLOAD_URL:-@RELEASE_URL@}
    dir=${BGSUP_INSTALL_DIR:-$HOME/.local/bin}
    target=${BGSUP_TARGET:-$(this_target)}
    name=bgsup-$target

    mkdir -p "$dir" || fail "cannot create $dir; set BGSUP_INSTALL_DIR to a folder that you can write"
    # In the same folder, so that one rename replaces the program, even while it runs.
    stage=$(mktemp -d "$dir/.bgsup.XXXXXX") || fail "cannot write to $dir; set BGSUP_INSTALL_DIR to another folder"
    trap 'rm -rf "$stage"' EXIT
    trap 'exit 1' HUP INT TERM

    for file in "$name.tar.gz" "$name.tar.gz.sha256"; do
        curl --fail --silent --show-error --location --output "$stage/$file" "$url/$file" ||
            fail "cannot download $url/$file"
    done
    [ "$(checksum "$stage/$name.tar.gz")" = "$(cut -d' ' -f1 "$stage/$name.tar.gz.sha256")" ] ||
        fail "$name.tar.gz does not match its checksum; try again"
    tar -xzof "$stage/$name.tar.gz" -C "$stage" "$name/bgsup"
    version=$("$stage/$name/bgsup" --version) || fail "the build for $target does not run on this machine"
    mv -f "$stage/$name/bgsup" "$dir/bgsup"

    echo "Installed $version as $dir/bgsup."
    case :$PATH: in
    *:"$dir":*) ;;
    *) echo "That folder is not on your PATH. Add this to your shell's profile: export PATH=\"$dir:\$PATH\"" ;;
    esac
    echo 'Take the tour with "bgsup demo", and check your machine with "bgsup doctor".'
}

main
