# Minimal Debian roots, for trying the project where nothing is installed. They need root.

# with_scratch COMMAND...: runs the command with an empty directory in $scratch, which is removed
# afterwards.
with_scratch() {
    ((EUID == 0)) || die "this needs root, to make a Debian root and to run as another user"
    local scratch
    scratch=$(mktemp -d)
    (
        trap 'rm -rf --one-file-system "$scratch"' EXIT
        "$@"
    )
}

# make_root RELEASE PACKAGE...: makes $scratch/root. It reaches packages as this machine does.
make_root() {
    need mmdebstrap debian-archive-keyring
    apt-config dump --no-empty Acquire >"$scratch/apt.conf"
    # shellcheck disable=SC2016 # The hook's argument is the new root.
    unshare --mount mmdebstrap --quiet --variant=apt --include="mount,$(IFS=, && echo "${*:2}")" \
        --aptopt="$scratch/apt.conf" --dpkgopt=force-unsafe-io \
        --setup-hook='cp /etc/hosts "$1/etc"' "$1" "$scratch/root" "$(debian_mirror)"
    cp /etc/ssl/certs/ca-certificates.crt "$scratch/root/certificates"
}

# copy_checkout FOLDER: the working tree, committed or not.
copy_checkout() {
    mkdir -p "$1"
    (cd "$root" && sources | xargs -0 cp -d --parents -t "$1")
    git -C "$1" init --quiet
}

# in_root SHELL_COMMAND: runs the command in its own mount namespace, so its mounts end with it. In
# a plain chroot, procfs would show wrong paths to a test that leaves that mount namespace.
in_root() {
    # shellcheck disable=SC2016
    unshare --mount sh -euc 'mount --bind "$1" "$1"
        for folder in dev proc sys; do mount --rbind /$folder "$1/$folder"; done
        cd "$1"; pivot_root . mnt; PATH=/usr/bin; umount --lazy /mnt
        exec env -i PATH=/usr/sbin:/usr/bin HOME=/root SSL_CERT_FILE=/certificates \
            CARGO_HTTP_CAINFO=/certificates sh -euc "$2"' - "$scratch/root" "$1"
}
