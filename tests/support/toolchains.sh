#!/bin/sh
# For each package manager: `install` puts it under HOME and publishes the packages `one` and `two`, `start` makes a
# project that needs the first, and `add` has it need the second.

copy() {
    mkdir -p "$(dirname "$2")"
    cp -alL "$1" "$2" 2>/dev/null || { rm -rf "$2" && cp -aL "$1" "$2"; }
}

cargo_install() {
    copy "$(dirname "$(dirname "$REAL_CARGO")")" ~/.rustup/toolchains/own
    printf 'version = "12"\ndefault_toolchain = "own"\n' >~/.rustup/settings.toml
    copy "$(command -v rustup)" ~/.cargo/bin/rustup
    for proxy in cargo rustc rustdoc; do ln -s rustup ~/.cargo/bin/$proxy; done
    printf '[source.crates-io]\nreplace-with = "own"\n[source.own]\nregistry = "sparse+%s/"\n' "$REGISTRY" >~/.cargo/config.toml

    cd "$(mktemp -d -p "$SCRIPTS")" || exit
    for name in one two; do
        mkdir -p $name-1.0.0/src "$PUBLISHED/3/${name%??}" "$PUBLISHED/$name/1.0.0"
        printf '[package]\nname = "%s"\nversion = "1.0.0"\n' $name >$name-1.0.0/Cargo.toml
        touch $name-1.0.0/src/lib.rs
        tar czf "$PUBLISHED/$name/1.0.0/download" $name-1.0.0
        sum=$(sha256sum <"$PUBLISHED/$name/1.0.0/download" | cut -d' ' -f1)
        printf '{"name":"%s","vers":"1.0.0","deps":[],"cksum":"%s","features":{}}\n' $name "$sum" >"$PUBLISHED/3/${name%??}/$name"
    done
    printf '{"dl":"%s"}' "$REGISTRY" >"$PUBLISHED/config.json"
}

cargo_start() {
    mkdir src
    echo target >.gitignore
    echo 'pub use one;' >src/lib.rs
    printf '[package]\nname = "cart"\nedition = "2021"\n[dependencies]\none = "1"\n' >Cargo.toml
    cargo generate-lockfile
}

cargo_add() {
    echo 'two = "1"' >>Cargo.toml && echo 'pub use two;' >>src/lib.rs && cargo generate-lockfile
}

library_install() { cargo_install; }
library_start() { cargo_start && echo Cargo.lock >>.gitignore; }
library_add() { cargo_add; }

npm_install() {
    node=~/.nvm/versions/node/v1
    copy "$(command -v node)" $node/bin/node
    copy "$(dirname "$(dirname "$(readlink -f "$(command -v npm)")")")" $node/lib/node_modules/npm
    ln -s ../lib/node_modules/npm/bin/npm-cli.js $node/bin/npm
    printf 'registry=%s\naudit=false\nupdate-notifier=false\n//%s/:_authToken=made-up\n' "$REGISTRY" "${REGISTRY#http://}" >~/.npmrc

    cd "$(mktemp -d -p "$SCRIPTS")" || exit
    mkdir -p package "$PUBLISHED"
    touch package/index.js
    for name in one two; do
        printf '{"name":"%s","version":"1.0.0"}' $name >package/package.json
        tar czf "$PUBLISHED/$name.tgz" package
        dist=$(printf '{"tarball":"%s","shasum":"%s"}' "$REGISTRY/$name.tgz" "$(sha1sum <"$PUBLISHED/$name.tgz" | cut -d' ' -f1)")
        printf '{"name":"%s","dist-tags":{"latest":"1.0.0"},"versions":{"1.0.0":{"name":"%s","version":"1.0.0","dist":%s}}}' \
            $name $name "$dist" >"$PUBLISHED/$name"
    done
}

npm_start() {
    echo node_modules >.gitignore
    echo 'require("one");' >cart.js
    touch build.js
    echo '{"name":"cart","scripts":{"test":"node cart.js","postinstall":"node build.js"}}' >package.json
    "${1:-npm}" add one
}

# Its install script has to run, and must not reach the registry.
npm_add() {
    "${1:-npm}" add --ignore-scripts two || return
    echo 'require("two"); require("./node_modules/built");' >>cart.js
    echo "require('fs').writeFileSync('node_modules/built.js', ''); fetch('$REGISTRY/from-a-script').catch(() => {});" >build.js
}

pnpm_install() {
    pnpm=$(readlink -f "$(command -v pnpm)")
    copy "$(dirname "$(dirname "$pnpm")")" ~/.nvm/versions/node/v1/lib/node_modules/pnpm
    npm_install
    ln -s "../lib/node_modules/pnpm/bin/${pnpm##*/}" ~/.nvm/versions/node/v1/bin/pnpm
}

pnpm_start() { npm_start pnpm; }
pnpm_add() { npm_add pnpm; }

publish_wheels() {
    cd "$(mktemp -d -p "$SCRIPTS")" || exit
    for name in one two; do
        info=$name-1.0.dist-info
        mkdir -p $info "$PUBLISHED/simple/$name"
        touch $name.py $info/RECORD
        printf 'Metadata-Version: 2.1\nName: %s\nVersion: 1.0\n' $name >$info/METADATA
        printf 'Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n' >$info/WHEEL
        wheel=$name-1.0-py3-none-any.whl
        python3 -m zipfile -c "$PUBLISHED/simple/$name/$wheel" $name.py $info
        printf '<a href="%s">%s</a>' $wheel $wheel >"$PUBLISHED/simple/$name/index.html"
    done
}

venv_install() {
    python3 -m venv ~/envs/shop
    publish_wheels
}

venv_start() {
    echo __pycache__ >.gitignore
    echo 'import one' >cart.py
    pip install --quiet --index-url "$REGISTRY/simple" one
}

venv_add() {
    echo 'import two' >>cart.py && pip install --quiet --index-url "$REGISTRY/simple" two
}

uv_install() {
    copy "$(command -v uv)" ~/.local/bin/uv
    ln -s "$(readlink -f "$(command -v python3)")" ~/.local/bin/python3
    mkdir -p ~/.config/uv
    printf '[[index]]\nurl = "%s/simple"\ndefault = true\n' "$REGISTRY" >~/.config/uv/uv.toml
    publish_wheels
}

uv_start() {
    printf '.venv\n__pycache__\n' >.gitignore
    echo 'import one' >cart.py
    printf '[project]\nname = "cart"\nversion = "1"\nrequires-python = ">=3.9"\n' >pyproject.toml
    uv add one
}

uv_add() {
    echo 'import two' >>cart.py && uv add two
}

go_install() {
    copy "$(go env GOROOT)" ~/golang
    go env -w GOPROXY="$REGISTRY" GONOSUMDB=shop.test GOFLAGS=-modcacherw

    cd "$(mktemp -d -p "$SCRIPTS")" || exit
    for name in one two; do
        versions=$PUBLISHED/shop.test/$name/@v
        mkdir -p "$versions" shop.test/$name@v1.0.0
        echo "module shop.test/$name" | tee "$versions/v1.0.0.mod" >shop.test/$name@v1.0.0/go.mod
        echo "package $name" >shop.test/$name@v1.0.0/$name.go
        echo '{"Version":"v1.0.0"}' >"$versions/v1.0.0.info"
        echo v1.0.0 >"$versions/list"
        python3 -c 'import sys, zipfile; z = zipfile.ZipFile(sys.argv[1], "w"); [z.write(f) for f in sys.argv[2:]]' \
            "$versions/v1.0.0.zip" shop.test/$name@v1.0.0/*
    done
}

go_start() {
    printf 'package cart\n\nimport _ "shop.test/one"\n' >cart.go
    go mod init cart && go mod tidy
}

go_add() {
    echo 'import _ "shop.test/two"' >>cart.go && go mod tidy
}
