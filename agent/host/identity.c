#include <linux/magic.h>
#include <sys/stat.h>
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

/* An overlay does not show where its changes go. One that holds our record too lasts as long as it matters.
 */
static bool machine_id_may_be_forgotten(void) {
    struct statfs filesystem;
    struct stat etc, state;

    if (statfs(MACHINE_ID_FILE, &filesystem) < 0)
        return false;
    if (filesystem.f_type == OVERLAYFS_SUPER_MAGIC)
        return stat("/etc", &etc) == 0 && stat("/var/lib", &state) == 0 && etc.st_dev != state.st_dev;
    return filesystem.f_type == TMPFS_MAGIC || filesystem.f_type == RAMFS_MAGIC;
}

char *identity_read_machine_id(void) {
    char *id = NULL;

    if (!machine_id_may_be_forgotten())
        return id_read(MACHINE_ID_FILE, &id, NULL) < 0 ? xstrdup("") : id;

    /* systemd makes such an ID up at each boot. Taking the host for a new machine after each reboot would
     * have it reboot forever, so with nothing better it is always the same one. */
    return id_read(PRODUCT_UUID_FILE, &id, NULL) < 0 ? xstrdup("unknown") : id;
}

int identity_find_program(char **ret, Error *err) {
    char *program = realpath("/proc/self/exe", NULL);
    if (!program)
        return error_errno(err, "finding the agent's own program");

    *ret = program;
    return 0;
}
