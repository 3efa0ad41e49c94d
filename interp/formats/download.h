// download.h: fetches one file of the hub, resuming where an earlier try stopped.
#pragma once

#include "interp/formats/http.h"
#include "interp/formats/hub.h"

enum { SHA1_DIGITS = 40, SHA256_DIGITS = 64 };

typedef struct {
    const char *url;
    const char *name; // for messages and progress
    const char *hash; // in hex: the content's SHA-256, or the SHA-1 that git gives it
    uint64_t size;    // 0 when unknown
    long timeout;
    const HubObserver *observer;
} Download;

// The bytes gather in PATH.incomplete, which becomes `path` once its hash is right. The caller
// holds the file's lock.
bool download_file(Http *http, const Download *download, const char *path, Error *err);
