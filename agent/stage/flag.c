#include <sys/stat.h>

#include "agent/stage/flag.h"
#include "common/util/clock.h"
#include "common/util/digest.h"
#include "common/util/file.h"

#define FLAG_SIZE_MAX 4096
#define PASS_LINE "\npass: %s"

/* Reads one character of valid UTF-8, as every string from JSON is, and returns its length. */
static int utf8_read(const char *s, uint32_t *ret) {
    const unsigned char *bytes = (const unsigned char *) s;
    int n = *bytes >= 0xf0 ? 4 : *bytes >= 0xe0 ? 3 : *bytes >= 0xc0 ? 2 : 1;

    *ret = n == 1 ? *bytes : *bytes & (0x7fU >> n);
    for (int i = 1; i < n; i++)
        *ret = *ret << 6 | (bytes[i] & 0x3fU);
    return n;
}

/* Controls, spaces, format characters and private use. Python also escapes what its Unicode tables have not
 * assigned, which varies with its version. */
static bool python_escapes(uint32_t point) {
    static const struct {
        uint32_t first, last;
    } ranges[] = {
        { 0x00, 0x1f },     { 0x7f, 0xa0 },       { 0xad, 0xad },        { 0x600, 0x605 },
        { 0x61c, 0x61c },   { 0x6dd, 0x6dd },     { 0x70f, 0x70f },      { 0x1680, 0x1680 },
        { 0x180e, 0x180e }, { 0x2000, 0x200f },   { 0x2028, 0x202f },    { 0x205f, 0x206f },
        { 0x3000, 0x3000 }, { 0xe000, 0xf8ff },   { 0xfeff, 0xfeff },    { 0xfff0, 0xfffb },
        { 0xfffe, 0xffff }, { 0xe0000, 0xe00ff }, { 0xe01f0, 0x10ffff },
    };

    ARRAY_FOREACH(range, ranges)
        if (point >= range->first && point <= range->last)
            return true;
    return false;
}

static void write_python_string(FILE *out, const char *s) {
    static const char controls[] = "\t\n\r", letters[] = "tnr";
    char quote = strchr(s, '\'') && !strchr(s, '"') ? '"' : '\'';
    uint32_t point;

    (void) fputc(quote, out);
    for (int n; *s; s += n) {
        const char *control = strchr(controls, *s);

        n = utf8_read(s, &point);
        if (*s == quote || *s == '\\' || control)
            (void) fprintf(out, "\\%c", control ? letters[control - controls] : *s);
        else if (python_escapes(point))
            (void) fprintf(out, point < 0x100 ? "\\x%02x" : point < 0x10000 ? "\\u%04x" : "\\U%08x", point);
        else
            (void) fprintf(out, "%.*s", n, s);
    }
    (void) fputc(quote, out);
}

/* Writes a string as Go's JSON encoder does, which unlike jansson escapes what is special in HTML. */
static void write_go_string(FILE *out, const char *s) {
    static const char specials[] = "\"\\\b\f\n\r\t", letters[] = "\"\\bfnrt";
    uint32_t point;

    (void) fputc('"', out);
    for (int n; *s; s += n) {
        const char *special = strchr(specials, *s);

        n = utf8_read(s, &point);
        if (special)
            (void) fprintf(out, "\\%c", letters[special - specials]);
        else if (point < ' ' || strchr("<>&", *s) || point == 0x2028 || point == 0x2029)
            (void) fprintf(out, "\\u%04x", point);
        else
            (void) fprintf(out, "%.*s", n, s);
    }
    (void) fputc('"', out);
}

static void write_arguments(FILE *out, const PackageStep *step, const char *separator,
                            void (*write_string)(FILE *out, const char *s)) {
    (void) fputc('[', out);
    for (size_t i = 0; i < step->arguments.n; i++) {
        (void) fputs(i > 0 ? separator : "", out);
        write_string(out, step->arguments.items[i]);
    }
    (void) fputc(']', out);
}

static void write_codes(FILE *out, const PackageStep *step, const char *separator) {
    (void) fputc('[', out);
    for (size_t i = 0; i < step->return_codes.n; i++)
        (void) fprintf(out, "%s%d", i > 0 ? separator : "", step->return_codes.items[i]);
    (void) fputc(']', out);
}

char *flag_encoded_name(const PackageStep *step) {
    _cleanup_free_ char *text = NULL;
    size_t size;
    FILE *out = must(open_memstream(&text, &size));

    write_arguments(out, step, ", ", write_python_string);
    (void) fputc('_', out);
    write_codes(out, step, ", ");
    (void) fclose(out);

    _cleanup_free_ char *encoded = base64_encode(must(text), size);
    return xasprintf("%s_%s", step->path, encoded);
}

char *flag_hashed_name(const PackageStep *step) {
    _cleanup_free_ char *text = NULL;
    size_t size;
    FILE *out = must(open_memstream(&text, &size));

    (void) fputs("{\"path\":", out);
    write_go_string(out, step->path);
    (void) fputs(",\"arguments\":", out);
    write_arguments(out, step, ",", write_go_string);
    (void) fputs(",\"returnCodes\":", out);
    write_codes(out, step, ",");
    (void) fputs(",\"env\":{", out);
    for (size_t i = 0; i < step->env.n; i++) {
        (void) fputs(i > 0 ? "," : "", out);
        write_go_string(out, step->env.items[i].key);
        (void) fputc(':', out);
        write_go_string(out, step->env.items[i].value);
    }
    (void) fprintf(out, "},\"onHost\":%s}", step->on_host ? "true" : "false");
    (void) fclose(out);

    return xasprintf("%s-%s.flag", basename(step->path), digest_of(must(text), size).text);
}

static StringList flag_paths(const char *state, const PackageConfig *config, const PackageStep *step) {
    _cleanup_free_ char *hashed = flag_hashed_name(step), *encoded = flag_encoded_name(step);
    StringList paths = {};

    string_list_addf(&paths, "%s/flags/%s/%s/%s", state, config->name, config->version, hashed);
    string_list_addf(&paths, "%s/flags/%s/%s/%s", state, config->name, config->version, encoded);
    return paths;
}

static bool flag_is_of_pass(const char *path, const char *pass) {
    _cleanup_free_ char *text = NULL, *line = xasprintf(PASS_LINE, pass);

    return file_read(path, FLAG_SIZE_MAX, &text, NULL, NULL) >= 0 && endswith(text, line);
}

bool flag_exists(const char *state, const PackageConfig *config, const PackageStep *step, const char *pass) {
    _cleanup_(string_list_done) StringList paths = flag_paths(state, config, step);

    LIST_FOREACH(path, paths)
        if (pass ? flag_is_of_pass(*path, pass) : access(*path, F_OK) == 0)
            return true;
    return false;
}

int flag_write(const char *state, const PackageConfig *config, const PackageStep *step, const char *pass,
               Error *err) {
    _cleanup_(string_list_done) StringList paths = flag_paths(state, config, step);
    _cleanup_free_ char *text =
        xasprintf("last_run: %s\nstep_always_runs: %s", timestamp_format(clock_now(CLOCK_REALTIME)).text,
                  step->always_runs ? "true" : "false");
    bool written = false;

    if (pass)
        string_append(&text, PASS_LINE, pass);

    /* Two packages of a resource may run at once from one image. */
    _cleanup_close_ int lock = directory_lock(state, err);
    if (lock < 0)
        return lock;

    /* Long arguments overflow the encoded name. One flag is enough. */
    LIST_FOREACH(path, paths) {
        int r = file_replace(*path, text, strlen(text), 0600, err);
        if (r < 0 && r != -ENAMETOOLONG)
            return r;
        written |= r >= 0;
    }
    return written ? 0 : -ENAMETOOLONG;
}

int flag_remove_all(const char *state, const PackageConfig *config, Error *err) {
    ARRAY_FOREACH(steps, config->modes)
        LIST_FOREACH(step, *steps) {
            _cleanup_(string_list_done) StringList paths = flag_paths(state, config, step);

            LIST_FOREACH(path, paths) {
                if (unlink(*path) == 0)
                    continue;

                /* A flag whose name is too long was never written. */
                if (errno != ENOENT && errno != ENAMETOOLONG)
                    return error_errno(err, "removing %s", *path);
            }
        }
    return 0;
}
