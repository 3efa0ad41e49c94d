// curl_library.h: libcurl, loaded when it is first needed.
//
// It brings some thirty other libraries along, and loading those at every start would take as long
// as all the rest of `nnl tree`.
#pragma once

#include <curl/curl.h>

#include "lang/base/error.h"

#define CURL_FUNCTION(name) __typeof__(&curl_##name) name

typedef struct {
    CURL_FUNCTION(easy_init);
    CURL_FUNCTION(easy_cleanup);
    CURL_FUNCTION(easy_setopt);
    CURL_FUNCTION(easy_getinfo);
    CURL_FUNCTION(easy_perform);
    CURL_FUNCTION(easy_strerror);
    CURL_FUNCTION(url);
    CURL_FUNCTION(url_cleanup);
    CURL_FUNCTION(url_set);
    CURL_FUNCTION(url_get);
    CURL_FUNCTION(free);
} CurlLibrary;

// Good once curl_library_load() has succeeded, which any thread may call at any time.
extern CurlLibrary libcurl;
bool curl_library_load(Error *err);
