#include "coordinator/cli/print/forecast.h"
#include "coordinator/cli/print/output.h"
#include "coordinator/status/message.h"

/* After this many batches of a compartment, those of the same size share a row. */
#define BATCH_ROWS_SINGLE 10
#define BLOCKER_ROWS_MAX 20

static char *interrupt_describe(const Interrupt *interrupt) {
    _cleanup_free_ char *services = string_list_join(&interrupt->services, ", ");

    switch (interrupt->type) {
    case INTERRUPT_REBOOT:
        return xstrdup("reboot");
    case INTERRUPT_RESTART_ALL_SERVICES:
        return xstrdup("restart all services");
    case INTERRUPT_SERVICE:
        return xasprintf("restart %s", *services ? services : "no service");
    default:
        return xstrdup("interrupt that does nothing");
    }
}

/* Returns one line for each step. Consecutive stages of one package share a line. */
static StringList plan_describe(const Plan *plan) {
    const char *last_package = NULL; /* The package of the last line. */
    StringList lines = {};

    LIST_FOREACH(step, *plan) {
        if (step->drain) {
            string_list_add(&lines, "cordon and drain");
            last_package = NULL;
        }

        if (step->stage == STAGE_NONE) {
            _cleanup_free_ char *what = interrupt_describe(&step->interrupt);
            _cleanup_free_ char *packages = string_list_join(&step->covers, ", ");

            string_list_addf(&lines, "%s (for %s)", what, packages);
        } else if (last_package && streq(last_package, step->package)) {
            assert(lines.items);
            string_append(&lines.items[lines.n - 1], ", %s", stage_to_string(step->stage));
        } else {
            string_list_addf(&lines, "%s %s: %s", step->package, step->version, stage_to_string(step->stage));
        }
        last_package = step->package;
    }

    if (plan_drains(plan))
        string_list_add(&lines, "uncordon");
    return lines;
}

/* Names the nodes of `n` lists together. */
static char *nodes_format(const StringList *lists, size_t n, bool wide) {
    Names names = {};

    if (wide && n == 1)
        return string_list_join(lists, ", ");

    for (size_t i = 0; i < n; i++)
        LIST_FOREACH(node, lists[i])
            names_add(&names, *node);
    return names_format(&names);
}

static void nodes_print(Style style, const StringList *nodes, const char *verdict, bool wide) {
    _cleanup_free_ char *names = nodes_format(nodes, 1, wide);

    print_newline();
    print_text(style, "%zu node%s %s:", nodes->n, nodes->n == 1 ? "" : "s", verdict);
    print_line(" %s", names);
}

/* Returns the index after the last batch that shares a row with the batch `first`. */
static size_t batches_row_end(const ForecastCompartment *compartment, size_t first, bool wide) {
    const StringList *batches = compartment->batches.items;
    size_t end = first + 1;

    if (wide || first < BATCH_ROWS_SINGLE)
        return end;

    while (end < compartment->batches.n && batches[end].n == batches[first].n)
        end++;
    return end;
}

static void batches_add_rows(Table *table, const ForecastCompartment *compartment, bool wide) {
    const StringList *batches = compartment->batches.items;

    for (size_t first = 0, end; first < compartment->batches.n; first = end) {
        end = batches_row_end(compartment, first, wide);

        _cleanup_free_ char *names = nodes_format(&batches[first], end - first, wide);
        table_add(table, compartment->name);
        table_addf(table, "%u", compartment->ceiling);
        if (end - first == 1)
            table_addf(table, "%zu", end);
        else
            table_addf(table, "%zu-%zu", first + 1, end);
        table_addf(table, "%zu%s", batches[first].n, end - first == 1 ? "" : " each");
        table_add(table, names);
    }
}

static void summary_print(const Forecast *forecast) {
    if (forecast->selected == 0)
        print_line("It selects no node.");
    else if (forecast->working == 0)
        print_line("Nothing would run.");
    else
        print_line("%u of %u node%s would have work: %u drained, %u rebooted.", forecast->working,
                   forecast->selected, forecast->selected == 1 ? "" : "s", forecast->drained,
                   forecast->rebooted);

    if (forecast->drained > 0)
        print_line("Up to %u can be down at once, %u of them in the control plane.", forecast->most_down,
                   forecast->most_control_plane_down);
    if (forecast->working > 0)
        print_line("They would start at %s, and finish at about %s.", timestamp_format(forecast->start).text,
                   timestamp_format(forecast->finish).text);
}

static void price_print(const Price *price, bool wide) {
    if (price->gpus > 0 || price->eviction_hours > 0)
        print_line(
            "It would cost about %.1f GPU-hours: %.1f for the visits, and %.1f for the work of evicted jobs.",
            price->visit_hours + price->eviction_hours, price->visit_hours, price->eviction_hours);

    if (price->jobs.n > 0) {
        _cleanup_free_ char *names = nodes_format(&price->jobs, 1, wide);

        print_line("%zu job%s would be interrupted: %s", price->jobs.n, price->jobs.n == 1 ? "" : "s", names);
    }
    if (price->waiting.n > 0) {
        _cleanup_free_ char *names = nodes_format(&price->waiting, 1, wide);

        print_text(STYLE_PLAIN, "%zu node%s would wait for pods", price->waiting.n,
                   price->waiting.n == 1 ? "" : "s");
        if (price->idle_gpus > 0)
            print_text(STYLE_PLAIN, ", at %u GPU-hour%s for each hour under a cordon", price->idle_gpus,
                       price->idle_gpus == 1 ? "" : "s");
        print_line(": %s", names);
    }
}

static void miss_print(const Forecast *forecast, const ForecastMiss *miss, bool wide) {
    _cleanup_free_ char *fields = changes_describe(miss->changes),
                        *values = string_list_join(&miss->reapply_on, ", ");
    _cleanup_free_ char *verdict = xasprintf("would not get the new %s of %s", fields, miss->package);

    nodes_print(STYLE_WARNING, &miss->nodes, verdict, wide);
    print_line("  The edit has no effect there, since `apply` does not run again.");
    print_line("  Add %s to the package's reapplyOn, or afterwards run: kubectl nodewright reapply %s",
               values, forecast->name);
}

void forecast_print(const Forecast *forecast, const Price *price, bool wide) {
    _cleanup_(table_done) Table table = table_new("COMPARTMENT CEILING BATCH SIZE NODES");

    summary_print(forecast);
    if (price)
        price_print(price, wide);

    LIST_FOREACH(group, forecast->groups) {
        _cleanup_(string_list_done) StringList lines = plan_describe(&group->plan);

        nodes_print(STYLE_BOLD, &group->nodes, "would run", wide);
        LIST_FOREACH(line, lines)
            print_line("  %s", *line);
        LIST_FOREACH(why, group->reapplies)
            print_line("  %s", *why);
    }

    LIST_FOREACH(hold, forecast->holds) {
        nodes_print(STYLE_WARNING, &hold->nodes, "would be held up", wide);
        print_line("  %s", hold->message);
    }

    if (forecast->up_to_date.n > 0)
        nodes_print(STYLE_GOOD, &forecast->up_to_date, "would have nothing to do", wide);
    LIST_FOREACH(miss, forecast->misses)
        miss_print(forecast, miss, wide);

    LIST_FOREACH(compartment, forecast->compartments)
        batches_add_rows(&table, compartment, wide);
    if (forecast->working > 0) {
        print_newline();
        print_table(&table);
    }

    if (forecast->notes.n > 0)
        print_newline();
    LIST_FOREACH(note, forecast->notes)
        print_line("Note: %s", *note);
}

void blockers_print(const NodeBlockerList *blockers, bool wide) {
    _cleanup_(table_done) Table table = table_new("NODE POD CAUSE DETAIL");
    size_t shown = wide ? blockers->n : MIN(blockers->n, (size_t) BLOCKER_ROWS_MAX);

    if (blockers->n == 0)
        return;

    for (const NodeBlocker *item = blockers->items; item < blockers->items + shown; item++) {
        table_add(&table, item->node);
        table_addf(&table, "%s/%s", item->blocker.namespace, item->blocker.name);
        table_add(&table, item->blocker.reason);
        table_add(&table, item->blocker.detail);
    }

    print_newline();
    print_text(STYLE_WARNING, "%zu pod%s would block a drain:", blockers->n, blockers->n == 1 ? "" : "s");
    print_newline();
    print_table(&table);
    if (shown < blockers->n)
        print_line("And %zu more, which -o wide shows.", blockers->n - shown);
}
