#include <linux/magic.h>
#include <sys/statfs.h>

#include "agent/host/identity.h"
#include "common/util/file.h"

#define BOOT_ID_FILE "/proc/sys/kernel/random/boot_id"
#define MACHINE_ID_FILE "/etc/machine-id"
#define PRODUCT_UUID_FILE "/sys/class/dmi/id/product_uuid"

static int id_read(const char *path, char **ret, Error *err) {
    _cleanup_free_ char *id = NULL;

    int r = file_read_line(path, &id, err);
    if (r < 0)
        return r;
    if (isempty(id) || id[strspn(id, "0123456789abcdefABCDEF-")])
        return error_set(err, -EBADMSG, "%s holds no ID", path);

    *ret = TAKE_PTR(id);
    return 0;
}

int identity_read_boot_id(char **ret, Error *err) {
    return id_read(BOOT_ID_FILE, ret, err);
}

int identity_read_machine_id(char **ret, Error *err) {
    struct statfs filesystem;

    if (statfs(MACHINE_ID_FILE, &filesystem) < 0 || filesystem.f_type != TMPFS_MAGIC)
        return id_read(MACHINE_ID_FILE, ret, err);

    /* systemd makes such an ID up at each boot. Taking the host for a new machine after each reboot would
     * have it reboot forever, so with nothing better it is always the same one. */
    if (id_read(PRODUCT_UUID_FILE, ret, NULL) < 0)
        *ret = xstrdup("unknown");
    return 0;
}
