// notes.c: prints lines as notes.
#include "interp/cli/notes.h"

#include <string.h>

void report_notes(Terminal *terminal, const Text *notes) {
    for (const char *line = text_string(notes); *line;) {
        size_t length = strcspn(line, "\n");
        Error note;
        fail(&note, "%.*s", (int)length, line);
        report(terminal, &note, "note", NULL);
        line += length + (line[length] != '\0');
    }
}
