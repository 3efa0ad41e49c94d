// hub_settings.h: what the environment says about the hub, read as its own client reads it.
#pragma once

#include "lang/base/error.h"

typedef struct {
    Text endpoint; // with no slash at its end
    Text cache;    // a folder
    Text token;    // empty when there is none
    bool offline;
    long metadata_timeout, download_timeout; // seconds
} HubSettings;

// `settings` starts as zeros. Free it even after a failure.
bool hub_settings_read(HubSettings *settings, Error *err);
void hub_settings_free(HubSettings *settings);
