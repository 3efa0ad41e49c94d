// archive.h: the members of a zip file, each as an input of its own.
//
// Nothing is unpacked ahead of time. To read a member from start to end costs its size and checks
// its checksum; to go back in a compressed one starts it again.
#pragma once

#include "interp/formats/input.h"

typedef struct Archive Archive;

Archive *archive_open(Input *input, Error *err); // fails if it unpacks to too much
void archive_release(Archive *archive);          // accepts NULL; its members keep it open

size_t archive_count(const Archive *archive);
const char *archive_name(const Archive *archive, size_t index);
ptrdiff_t archive_find(const Archive *archive, const char *name); // its index, or -1

Input *archive_member(Archive *archive, size_t index, Error *err);
