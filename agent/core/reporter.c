#include "agent/core/reporter.h"

void reporter_init(Reporter *reporter, usec_t (*jitter)(usec_t delay), usec_t now) {
    *reporter = (Reporter){ .jitter = jitter, .started_at = now };
}

void reporter_done(Reporter *reporter) {
    report_done(&reporter->report);
    log_page_list_done(&reporter->pages);
    free(reporter->version);
    string_list_done(&reporter->echoes);
    debounce_done(&reporter->debounce);
    *reporter = (Reporter){};
}

static usec_t retry_delay(unsigned failures) {
    return backoff_delay(REPORTER_RETRY_FIRST_USEC, REPORTER_RETRY_MAX_USEC, failures);
}

static void reporter_reset_backoff(Reporter *reporter) {
    reporter->failures = 0;
    reporter->paused_until = 0;
}

static usec_t reporter_heartbeat_due(const Reporter *reporter, const ReportOffer *offer) {
    const Report *report = offer->report;
    usec_t interval = report->due_after / REPORTER_HEARTBEATS_PER_SILENCE;

    /* The coordinator times an agent's silence only while it has an unfinished grant. */
    if (!report->node_uid || report->finished)
        return USEC_INFINITY;
    if (!offer->alive)
        return USEC_INFINITY;

    if (reporter->reported_at > 0)
        return reporter->reported_at + interval;
    return reporter->started_at + MIN(interval, REPORTER_FIRST_HEARTBEAT_USEC);
}

static usec_t reporter_due(Reporter *reporter, const ReportOffer *offer, bool changed, usec_t now) {
    if (changed)
        return offer->urgent ? now
                             : debounce_due(&reporter->debounce, offer->report, reporter->round_trip, now);

    debounce_done(&reporter->debounce);

    /* Without its protocol the agent counts as too old, so it tries until the CRD has been upgraded. */
    usec_t heartbeat = reporter_heartbeat_due(reporter, offer);
    if (offer->report->protocol != offer->assignment->status.protocol)
        return MIN(heartbeat, reporter->sent_at + REPORTER_OLD_CRD_RETRY_USEC);
    return heartbeat;
}

bool reporter_offer(Reporter *reporter, const ReportOffer *offer, usec_t now, usec_t *ret_offer_at) {
    *ret_offer_at = USEC_INFINITY;
    if (reporter->in_flight)
        return false;
    if (now < reporter->paused_until) {
        *ret_offer_at = reporter->paused_until;
        return false;
    }

    /* An older CRD drops the fields that it does not know. A comparison with what the server kept would then
     * lead to writes without end, so the offer is compared with what we sent. */
    const Report *last = reporter->is_stored ? &reporter->report : &offer->assignment->status;
    const LogPageList *last_pages = reporter->is_stored ? &reporter->pages : offer->stored_pages;

    bool changed = !codec_equal(&report_codec, offer->report, last);
    usec_t due = reporter_due(reporter, offer, changed, now);
    if (due > now && codec_equal(&log_page_list_codec, offer->pages, last_pages)) {
        *ret_offer_at = due;
        return false;
    }

    bool heartbeat = !changed && reporter_heartbeat_due(reporter, offer) <= now;
    codec_copy(&report_codec, &reporter->report, offer->report);
    reporter->report.beat += heartbeat;
    codec_copy(&log_page_list_codec, &reporter->pages, offer->pages);
    string_set(&reporter->version, offer->assignment->resource_version);
    reporter->changes_report = changed || heartbeat;
    reporter->is_stored = false;
    reporter->sent_at = now;
    reporter->in_flight = true;
    return true;
}

bool reporter_take_echo(Reporter *reporter, const char *version, bool listed) {
    if (!listed && string_list_remove(&reporter->echoes, version))
        return true;

    /* The watch has passed our writes, or has started again from a list. */
    string_list_done(&reporter->echoes);
    return false;
}

/* Two hosts with one NODE_NAME would otherwise overwrite each other's reports as fast as the server allows.
 */
static void reporter_on_overwritten(Reporter *reporter, usec_t now) {
    if (now - TAKE_AND_SET(reporter->overwritten_at, now) > 2 * REPORTER_RETRY_MAX_USEC)
        reporter->overwrites = 0;
    if (reporter->overwrites++ > 0)
        reporter->paused_until = now + retry_delay(reporter->overwrites);
}

void reporter_on_changed(Reporter *reporter, const char *former_boot_id, const char *boot_id, usec_t now) {
    reporter_reset_backoff(reporter);
    reporter->is_stored = false;

    /* The change may be our own write, whose reply has not arrived yet. */
    if (reporter->in_flight)
        return;
    if (!former_boot_id || !boot_id)
        return;
    if (!streq(former_boot_id, boot_id))
        reporter_on_overwritten(reporter, now);
}

void reporter_on_reconnected(Reporter *reporter) {
    reporter_reset_backoff(reporter);
}

static ReplyAction reporter_on_success(Reporter *reporter, const char *version, const char *cached_version,
                                       usec_t now) {
    if (reporter->changes_report)
        reporter->reported_at = now;
    reporter->round_trip = now - reporter->sent_at;
    debounce_done(&reporter->debounce);
    reporter_reset_backoff(reporter);

    /* The watch was quicker than the reply, and has delivered this write or a later change. */
    if (!streq(cached_version, reporter->version)) {
        reporter->is_stored = streq(cached_version, version);
        return REPLY_IGNORE;
    }

    reporter->is_stored = true;
    string_list_add_unique(&reporter->echoes, strempty(version));
    return REPLY_STORE;
}

ReplyAction reporter_on_reply(Reporter *reporter, const ReportReply *reply, const char *cached_version,
                              usec_t now) {
    assert(reporter->in_flight);
    reporter->in_flight = false;

    if (reply->result >= 0)
        return reporter_on_success(reporter, reply->version, cached_version, now);

    /* The assignment has changed meanwhile, so a report on the new version needs no pause. */
    if (!streq(cached_version, reporter->version))
        return REPLY_IGNORE;

    usec_t delay = reporter->jitter(retry_delay(++reporter->failures));
    reporter->paused_until = usec_add(now, MAX(delay, reply->retry_after_usec));
    if (reply->result != -ESTALE && reply->result != -ENOENT)
        return REPLY_FAIL;

    /* A conflict is routine, and the watch should soon deliver its cause. After the second, it has not. */
    return reporter->failures > 1 ? REPLY_RELIST : REPLY_IGNORE;
}
