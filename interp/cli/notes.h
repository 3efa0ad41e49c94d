// notes.h: tells the user what a command has decided by itself.
#pragma once

#include "interp/cli/cli.h"

void report_notes(Terminal *terminal, const Text *notes); // each line as a note of its own
