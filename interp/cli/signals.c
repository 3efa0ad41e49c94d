// signals.c: what the program does on a signal. A handler takes no argument, hence the globals.
#include <signal.h>

#include "interp/cli/cli.h"
#include "lang/base/output.h"

Interrupt user_interrupt;
static volatile sig_atomic_t survives_interrupt, defers_interrupt, last_signal = SIGTERM;

int signals_last(void) { return last_signal; }

void signals_end_by(int number) {
    output_remove_unfinished();
    signal(number, SIG_DFL);
    raise(number);
}

static void on_signal(int number) {
    last_signal = number;
    // A scheduler and mpirun may each send one, and whoever does has SIGKILL to follow.
    if (number == SIGTERM && user_interrupt.is_held && !survives_interrupt) {
        user_interrupt.is_raised = true;
        return;
    }
    if (number == SIGINT && defers_interrupt && !user_interrupt.is_raised) {
        user_interrupt.is_raised = true;
        return;
    }
    if (number == SIGINT && (user_interrupt.is_held || survives_interrupt)) {
        if (user_interrupt.is_raised) user_interrupt.is_held = false;
        user_interrupt.is_raised = true;
        if (user_interrupt.is_held || survives_interrupt) return;
    }
    signals_end_by(number);
}

void signals_handle(void) {
    static const int ending[] = {SIGINT, SIGTERM, SIGHUP, SIGPIPE};
    struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_RESTART}, old;
    for (size_t i = 0; i < COUNT_OF(ending); i++)
        if (sigaction(ending[i], NULL, &old) == 0 && old.sa_handler != SIG_IGN)
            sigaction(ending[i], &action, NULL);
    signal(SIGXFSZ, SIG_IGN); // so that a write past the limit fails, as on a full disk
}

void signals_survive_interrupt(void) { survives_interrupt = true; }

void signals_defer_interrupt(void) { defers_interrupt = true; }
