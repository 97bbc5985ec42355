#include "agent/stage/transcript.h"
#include "tests/unit/stage/files.h"

static void collect(const char *line, void *lines) {
    string_list_add(lines, line);
}

static void begin(Transcript *transcript, const char *secret, const char *another, StringList *lines) {
    _cleanup_(string_list_done) StringList secrets = {};

    string_list_add(&secrets, strempty(secret));
    string_list_add(&secrets, strempty(another));
    transcript_init(transcript, &secrets, collect, lines);
}

static const struct {
    const char *secret, *another, *output, *lines;
} streams[] = {
    { NULL, NULL, "a\tb\r\n\n\033[1mc\xff", "a b|\\x1b[1mc\\xff" },
    { "hunter2", NULL, "is hunter2, not hunter\nhunter2", "is ***, not hunter|***" },
    { "hunter2\n", NULL, "<hunter2> hunte", "<***> hunte" },
    { "aab", NULL, "aaab", "a***" },
    { "abab", NULL, "-ababab-", "-***-" },
    { "abcd", "cdef", "-abcdef-", "-***-" },
    { "pass", "password", "password passw", "*** ***w" },
    { "{\n  key-one\r\n  key-two\n}", NULL, "={\n  key-one\r\n  key-two\n}=\n{ key-two }", "=***=|{ *** }" },
    { "a\\b", NULL, "a\\b a\\c \\x \\", "*** a\\c \\x \\" },

    /* What bash 5.2, dash 0.5.12 and BusyBox 1.35 print under `set -x`, and for `declare -p`, `export -p` and
     * `printf %q`. */
    /* bash */
    { "it's $5", NULL, "+ : 'it'\\''s $5'", "+ : '***'" },
    { "it's $5", NULL, "+ X='it'\\''s $5'", "+ X='***'" },
    { "it's $5", NULL, "+ : '--key=it'\\''s $5,more'", "+ : '--key=***,more'" },
    { "'a''b'", NULL, "+ : ''\\''a'\\'''\\''b'\\'''", "+ : '***'" },
    { "one'1\n}\ntwo'2\n", NULL, "+ : 'one'\\''1\n}\ntwo'\\''2\n'", "+ : '***|'" },
    { "one'1\n}\ntwo'2\n", NULL, "+ : '\ntwo'\\''2\n'", "+ : '|***|'" },
    { "a\"b$c`d\\e", NULL, "declare -x S=\"a\\\"b\\$c\\`d\\\\e\"", "declare -x S=\"***\"" },
    { "it's \\ $5", NULL, "+ [[ x == \\i\\t\\'\\s\\ \\\\\\ \\$\\5 ]]", "+ [[ x == *** ]]" },
    { "it's \\ $5", NULL, "it\\'s\\ \\\\\\ \\$5", "***" },
    { "k\033\001y\177", NULL, "+ : $'--key=k\\E\\001y\\177'", "+ : $'--key=***'" },
    { "a\007\010\014\013\t'\\\"\r\nz\n", NULL, "declare -x S=$'a\\a\\b\\f\\v\\t\\'\\\\\"\\r\\nz\\n'",
      "declare -x S=$'***\\n'" },
    /* bash, in the C locale and in C.UTF-8 */
    { "äp\302\205ß", NULL, "+ X=$'\\303\\244p\\302\\205\\303\\237'", "+ X=$'***'" },
    { "äp\302\205ß", NULL, "+ X=$'äp\\302\\205ß'", "+ X=$'***'" },
    /* dash */
    { "it's $5", NULL, "+ : it's $5", "+ : ***" },
    { "it's $5", NULL, "export S='it'\"'\"'s $5'", "export S='***'" },
    /* BusyBox */
    { "it's $5", NULL, "+ X='it'\"'\"'s $5'", "+ X='***'" },
    { "'a''b'", NULL, "+ : ''\"'\"'a'\"''\"'b'\"'\"", "+ : ''\"***\"" },
    { "'a''b'", NULL, "+ : '--key='\"'\"'a'\"''\"'b'\"'\"',more'", "+ : '--key='\"***\"',more'" },
    { "one'1\n}\ntwo'2", NULL, "+ : 'one'\"'\"'1\n}\ntwo'\"'\"'2'", "+ : '***'" },
};

TEST_EACH(secrets_are_masked_however_the_output_is_cut, streams) {
    size_t size = strlen(streams[_i].output);

    for (size_t piece = 1; piece <= size; piece++) {
        _cleanup_(string_list_done) StringList lines = {};
        _cleanup_(transcript_done) Transcript transcript;

        begin(&transcript, streams[_i].secret, streams[_i].another, &lines);
        for (size_t i = 0; i < size; i += piece)
            transcript_feed(&transcript, streams[_i].output + i, MIN(piece, size - i));
        transcript_flush(&transcript);
        assert_joined(&lines, streams[_i].lines);
        assert_joined(&transcript.tail, streams[_i].lines);
    }
}

TEST(a_long_line_is_cut_through_no_secret_and_no_character) {
    for (int indent = TRANSCRIPT_LINE_MAX - 16; indent <= TRANSCRIPT_LINE_MAX; indent++) {
        _cleanup_free_ char *output = xasprintf("%*shunter2😀\n", indent, "");
        _cleanup_free_ char *expected = xasprintf("%*s***😀", indent, "");
        _cleanup_(string_list_done) StringList lines = {};
        _cleanup_(transcript_done) Transcript transcript;

        begin(&transcript, "hunter2", NULL, &lines);
        transcript_feed(&transcript, output, strlen(output));

        _cleanup_free_ char *joined = string_list_join(&lines, "");
        ck_assert(streq(joined, expected));
        ck_assert_uint_le(strlen(lines.items[0]), TRANSCRIPT_LINE_MAX);
        ck_assert_uint_eq(strlen(transcript.tail.items[0]), TRANSCRIPT_TAIL_LINE_MAX + strlen("..."));
    }
}

TEST(the_tail_holds_the_last_lines) {
    _cleanup_(string_list_done) StringList lines = {};
    _cleanup_(transcript_done) Transcript transcript;

    begin(&transcript, NULL, NULL, &lines);
    for (int i = 0; i < 100; i++)
        transcript_feed(&transcript, "early\n", 6);
    transcript_feed(&transcript, "la\0st\n", 6);

    ck_assert_uint_eq(lines.n, 101);
    ck_assert_uint_eq(transcript.tail.n, TRANSCRIPT_TAIL_LINES);
    ck_assert_str_eq(transcript.tail.items[TRANSCRIPT_TAIL_LINES - 1], "la\\x00st");
}
