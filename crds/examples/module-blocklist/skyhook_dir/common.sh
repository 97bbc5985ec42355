# shellcheck shell=sh
# What the steps of this package share.

# Prints the names in the configMap key "modules", one a line, spelled as the kernel spells them.
modules() {
    tr -s '[:space:]' '\n' <"$SKYHOOK_DIR/configmaps/modules" | tr - _ | sed '/^$/d'
}

# "blacklist" stops loading by alias; "install" also stops loading by name or as a dependency.
rules() {
    modules | while read -r module; do
        printf 'blacklist %s\ninstall %s /bin/false\n' "$module" "$module"
    done
}

# The initramfs loads modules too, by its own copy of modprobe.d.
rebuild_initramfs() {
    if command -v update-initramfs >/dev/null; then
        update-initramfs -u
    elif command -v dracut >/dev/null; then
        dracut --force
    fi
}
