#include <elf.h>
#include <stdio.h>

#include "agent/package/file.h"
#include "agent/package/script.h"
#include "common/util/alloc.h"

static bool begins(const char *data, size_t size, const char *mark) {
    return size >= strlen(mark) && memcmp(data, mark, strlen(mark)) == 0;
}

Script script_inspect(const char *start, size_t size) {
    Script script = {};

    if (begins(start, size, ELFMAG))
        return script;
    if (begins(start, size, "\xef\xbb\xbf"))
        return (Script){ .fault = "starts with a byte order mark (BOM); save it as UTF-8 without one" };
    if (begins(start, size, "\xff\xfe") || begins(start, size, "\xfe\xff"))
        return (Script){ .fault = "is UTF-16 with a byte order mark (BOM); save it as UTF-8 without one" };
    if (!begins(start, size, "#!"))
        return (Script){ .fault =
                             "has no #! line; its first line must name an interpreter, as #!/bin/bash does" };

    _cleanup_free_ char *line = xstrndup(start + 2, size - 2);
    line[strcspn(line, "\n")] = '\0';
    if (strchr(line, '\r'))
        return (Script){ .fault = "has CRLF line ends; save it with LF" };

    const char *name = line + strspn(line, " \t");
    (void) snprintf(script.interpreter, sizeof(script.interpreter), "%.*s", (int) strcspn(name, " \t"), name);
    if (!script.interpreter[0])
        script.fault = "has a #! line that names no interpreter";
    if (memmem(start, size, "\r\n", 2))
        script.doubt = "has CRLF line ends after its first line, which a shell reads as part of each command";
    return script;
}

int script_read(const char *tree, const char *path, Script *ret, Error *err) {
    _cleanup_free_ char *name = xasprintf("skyhook_dir/%s", path);
    char start[4096];

    _cleanup_close_ int fd = package_file_open(tree, name, err);
    if (fd < 0)
        return fd;

    ssize_t n = read(fd, start, sizeof(start));
    if (n < 0)
        return error_errno(err, "cannot be read");

    *ret = script_inspect(start, (size_t) n);
    return 0;
}
