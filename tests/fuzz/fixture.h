// fixture.h: what the programs of this folder share. Each of these aborts if it fails.
#pragma once

#include "lang/base/text.h"

#define require(condition) ((condition) ? (void)0 : report_fault(__FILE__, __LINE__, #condition))
_Noreturn void report_fault(const char *file, int line, const char *condition);

void put_file(const char *path, const void *bytes, size_t size);
void get_file(const char *path, Text *bytes);

int lowest_free_descriptor(void); // which rises when one is leaked
