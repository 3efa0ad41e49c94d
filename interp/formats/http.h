// http.h: HEAD and GET, through libcurl.
//
// Redirects are followed here and not by libcurl, so that the caller can read their headers, and
// so that a token goes to one scheme, host and port and to no other.
#pragma once

#include "lang/base/error.h"

typedef struct Http Http;

// Sends `token`, unless it is "", to the origin of `home` alone. Copies both.
Http *http_new(const char *home, const char *token, Error *err);
void http_free(Http *http); // accepts NULL

const char *http_home(const Http *http); // "https://huggingface.co:443"

typedef struct {
    const char *url;
    long timeout;   // seconds to wait for a connection, and then for each sign of life
    uint64_t start; // asks for the bytes from here on

    // Takes the body of a successful response, piece by piece. With none, the request is a HEAD.
    bool (*receive)(void *context, const Http *http, const char *bytes, size_t count, Error *err);
    void *context;

    const char *stop_at; // a redirect away from home that has this header is not followed
} HttpRequest;

typedef enum {
    HTTP_ANSWERED,    // with any status
    HTTP_UNREACHABLE, // or the connection broke: it may be worth another try
    HTTP_FAILED,      // for good, as when `receive` fails
} HttpResult;

HttpResult http_request(Http *http, const HttpRequest *request, Error *err);

// Of the latest response, and valid until the next. A header that is absent is "".
long http_status(const Http *http);
const char *http_header(const Http *http, const char *name);

// Percent-encodes a part of a URL's path, leaving alone the characters in `keep`.
void url_add_escaped(Text *url, const char *part, const char *keep);

// Puts stars over the token in a text. A server may quote the request, and an error may be logged.
void http_mask_token(const Http *http, char *text);
