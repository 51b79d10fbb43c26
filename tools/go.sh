# SPDX-License-Identifier: MIT
# The Go binding: its generator, suite, linter and benchmark.

go_folder=$root/bindings/go
go_modules=(. exporter peers)

# Debian's Go is the oldest that we support, matches Debian's staticcheck, and comes with its
# standard library and pprof compiled. So it runs everything except the strict tests and the
# benchmark, which use the Go that is first on the PATH.
go_prepare() {
    need gcc libc6-dev git pkgconf golang-go "$@"
    go_oldest=$(PATH=/usr/bin:$PATH command -v go) || die "there is no go"
    export GOCACHE=$builds/go/cache GOWORK=off CGO_ENABLED=1
    export GOGC=400 # The compiler and staticcheck spend much of their time collecting.
}

# go_with_oldest MODULE COMMAND...: the go that the command runs is also the oldest.
go_with_oldest() {
    (cd "$go_folder/$1" && PATH=$("$go_oldest" env GOROOT)/bin:$PATH "${@:2}")
}

# go_generate FOLDER
go_generate() {
    need clang clang-format-19
    mkdir -p "$1"
    go_with_oldest . go run ./internal/generate -checkout "$root" -output "$1"
}

generator_go() {
    go_prepare
    go_generate "$go_folder/internal/raw"
}

go_check_generated() {
    local fresh=$builds/go/generated file
    rm -rf "$fresh"
    go_generate "$fresh"
    for file in "$fresh"/*; do
        diff -u "$go_folder/internal/raw/${file##*/}" "$file" ||
            die "the raw Go layer is stale; run ./dev generate"
    done
}

go_check_exports() {
    local name names wrapper
    names=$(exported_names)
    for name in $names; do
        wrapper=$(sed -n "s|^// \(.*\) calls $name\.$|\1|p" "$go_folder/internal/raw/calls.go")
        [[ $wrapper ]] || die "the raw Go layer lacks $name"
        grep -qE --exclude='*_test.go' "^[^/]*\braw\.$wrapper\b" "$go_folder"/*.go ||
            die "the Go package never calls $name"
    done
}

linter_go() {
    local module unformatted staticcheck
    go_prepare go-staticcheck
    staticcheck=$(command -v go-staticcheck || echo staticcheck) # Debian renames it.
    go_check_generated
    go_check_exports
    unformatted=$(go_with_oldest . gofmt -l .)
    [[ ! $unformatted ]] || die "gofmt would change: $unformatted"
    for module in "${go_modules[@]}"; do
        go_with_oldest "$module" go vet ./...
        STATICCHECK_CACHE=$builds/go/staticcheck go_with_oldest "$module" "$staticcheck" ./...
    done
}

# go_test_strictly ARGUMENT...: the core module, with the race detector and the strictest cgo checks.
go_test_strictly() {
    local checks=GOEXPERIMENT=cgocheck2
    [[ $(go env GOVERSION) != go1.@(19|20)?(.*) ]] || checks=GODEBUG=cgocheck=2
    # These checks need a standard library of their own, which compiles faster unoptimised.
    (cd "$go_folder" && env "$checks" go test -race -gcflags='std=-N -l -dwarf=false' \
        -exec 'env GOGC=25' -vet=off -count=1 . ./perfbench ./perfhttp ./push "$@")
}

go_test_with_oldest() {
    local module
    for module in "${go_modules[@]}"; do
        go_with_oldest "$module" go test -vet=off -count=1 ./... | sed '/\[no test files\]$/d'
    done
}

# Its arguments go to the strict tests, and then nothing else is run.
suite_go() {
    local strict oldest failed=0
    go_prepare clang libbpf-dev prometheus zip
    use_installed_library
    PERFATTACH_TEST_PPROF=$("$go_oldest" tool -n pprof)
    export PERFATTACH_TEST_PPROF
    if (($# > 0)); then
        with_library go_test_strictly "$@"
        return
    fi
    # In parallel, as one mostly compiles and the other often waits.
    stage "$(go env GOVERSION), strictly" with_library go_test_strictly &
    strict=$!
    stage "$("$go_oldest" env GOVERSION), on every module" with_library go_test_with_oldest &
    oldest=$!
    wait $strict || failed=1
    wait $oldest || failed=1
    return $failed
}

# Its arguments are packages of collector/, which needs Go 1.26: conformance, receiver or both.
suite_otlp() {
    local packages=("${@:-...}")
    go_prepare
    use_installed_library
    if ! printf '%s\n' go1.21 "$(go env GOVERSION)" | sort -CV; then
        [[ ! ${CI:-} ]] || die "CI may not skip the tests of OTLP"
        say "skipping the tests of OTLP: they need Go 1.21, which fetches a newer one"
        return
    fi
    # A signal's frame can take a page fault of its own, and the tests count those.
    (cd "$go_folder/collector" && GODEBUG=asyncpreemptoff=1 with_library \
        go test -vet=all -count=1 "${packages[@]/#/./}")
}

go_releases=(1.20.14 1.21.13 1.22.12 1.23.12 1.24.13 1.25.14 1.26.8 1.27.5)

# Reads labels from programs that each release has built. The native suite has Debian's 1.19.
suite_releases() {
    local release goroot workers=$builds/go/workers from=$root/tests/fixtures/profile
    go_prepare "${test_packages[@]}"
    configure_native
    compile native test_go_labels test_go_label_builds
    mkdir -p "$workers"
    for release in "${@:-${go_releases[@]}}"; do
        goroot=$(cd / && go mod download -json "golang.org/toolchain@v0.0.1-go$release.linux-$(host_arch)" | jq -r .Dir)
        # A module's files are not executable.
        chmod -R u+x "$goroot"/{bin,pkg/tool}
        CGO_ENABLED=0 GOROOT=$goroot "$goroot/bin/go" build -ldflags='-s -w' -o "$workers/pure" "$from"/worker{,_labels}.go
        GOROOT=$goroot "$goroot/bin/go" build -buildmode=pie -ldflags='-s -w' -o "$workers/with-c" "$from"/worker{,_labels,_cgo}.go
        GO_WORKER=$workers/pure GO_WORKER_WITH_C=$workers/with-c stage "Go $release" run_ctest native -R '^go_label'
        GO_WORKER=$workers/with-c stage "Go $release, with C" run_ctest native -R '^go_labels'
    done
}

# Writes the module where GOPROXY=file://FOLDER finds it. Existing versions are kept.
command_goproxy() {
    local module=perfattach.invalid/perfattach version folder files
    need git zip
    version=v$(project_version)
    folder=$(realpath -m "${1:-$builds/goproxy}")
    files=$(mktemp -d)
    mkdir -p "$folder/$module/@v" "$files/$module@$version"
    (cd "$go_folder" && sources . ':!collector' ':!exporter' ':!peers' | xargs -0 cp --parents -t "$files/$module@$version")
    cp "$root/LICENSE" "$files/$module@$version"
    (cd "$files" && zip --quiet --recurse-paths --no-dir-entries module.zip "$module@$version")
    mv "$files/module.zip" "$folder/$module/@v/$version.zip"
    rm -r "$files"
    cd "$folder/$module/@v" || exit
    cp "$go_folder/go.mod" "$version.mod"
    echo "{\"Version\": \"$version\"}" >"$version.info"
    basename --suffix=.mod ./*.mod >list
    echo "$folder"
}

# go_benchmark PACKAGE ARGUMENT...
go_benchmark() {
    go_prepare
    use_installed_library
    (cd "$go_folder/peers" && go build -o "$builds/go/bench" "$1")
    with_library env -u GOGC "$builds/go/bench" "${@:2}"
}

benchmark_go() {
    go_benchmark ./bench "$@"
}

benchmark_go_service() {
    go_benchmark ./bench/service "$@"
}

benchmark_go_stream() {
    go_benchmark ./bench/stream
}
