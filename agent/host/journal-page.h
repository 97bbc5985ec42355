/* Answers a LogQuery from this host's journal. That can take long, so it is done in a child.
 *
 * Nothing is masked here, and nothing could be: a Secret may have changed since. The stage runner masks a
 * step's output before the journal gets it. */
#pragma once

/* `nodewright-agent journal`: a child that takes a LogQuery and replies with a LogPage. */
int journal_page_main(void);
