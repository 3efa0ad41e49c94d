// leftover.h: files that must not outlast the process, should a signal end it.
#pragma once

typedef _Atomic(char *) Leftover;

// Copies the path. Gives NULL if there is no room, and then a signal leaves the file behind.
Leftover *leftover_add(const char *path);
void leftover_forget(Leftover *leftover); // leaves the file alone; accepts NULL

// Removes every such file. Async-signal-safe, for a handler that ends the process.
void leftover_remove_all(void);
