// http.c: one libcurl handle, which keeps its connections from request to request.
//
// libcurl reads the proxy variables by itself. It leaves those for certificates to its callers.
#include "interp/formats/http.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "interp/formats/curl_library.h"
#include "interp/formats/environment.h"

enum { MAX_REDIRECTS = 10, BUFFER_BYTES = 256 << 10 };

struct Http {
    CURL *curl;
    char *home, *token;
    char reason[CURL_ERROR_SIZE];
    Text headers; // "name: value" and a NUL, for each

    const HttpRequest *request; // under way
    Error *err;
    bool refused; // by its `receive`
};

// "scheme://host:port", for the caller to free().
static char *origin_of(const char *url, Error *err) {
    CURLU *parts = libcurl.url();
    char *scheme = NULL, *host = NULL, *port = NULL, *origin = NULL;
    if (!parts || libcurl.url_set(parts, CURLUPART_URL, url, 0) != CURLUE_OK ||
        libcurl.url_get(parts, CURLUPART_SCHEME, &scheme, 0) != CURLUE_OK ||
        libcurl.url_get(parts, CURLUPART_HOST, &host, 0) != CURLUE_OK ||
        libcurl.url_get(parts, CURLUPART_PORT, &port, CURLU_DEFAULT_PORT) != CURLUE_OK ||
        (strcmp(scheme, "https") != 0 && strcmp(scheme, "http") != 0))
        fail(err, "'%s' is not an http:// or https:// address", url);
    else if (!(origin = format_string("%s://%s:%s", scheme, host, port)))
        fail_memory(err);
    libcurl.free(scheme);
    libcurl.free(host);
    libcurl.free(port);
    libcurl.url_cleanup(parts);
    return origin;
}

void http_mask_token(const Http *http, char *text) {
    size_t length = strlen(http->token);
    while (length && (text = strstr(text, http->token)))
        text = (char *)memset(text, '*', length) + length;
}

static size_t take_header(char *line, size_t size, size_t count, void *context) {
    Text *headers = &((Http *)context)->headers;
    size_t length = size * count;
    while (length > 0 && isspace((unsigned char)line[length - 1])) length--;
    if (length >= 5 && memcmp(line, "HTTP/", 5) == 0) text_truncate(headers, 0);
    text_add_bytes(headers, line, length);
    text_add_bytes(headers, "", 1);
    return headers->failed ? 0 : size * count;
}

static size_t take_body(char *bytes, size_t size, size_t count, void *context) {
    Http *http = context;
    const HttpRequest *request = http->request;
    if (http_status(http) / 100 == 2 && request->receive)
        http->refused = !request->receive(request->context, http, bytes, size * count, http->err);
    return http->refused ? 0 : size * count;
}

static void configure(Http *http) {
    CURL *curl = http->curl;
    libcurl.easy_setopt(curl, CURLOPT_ERRORBUFFER, http->reason);
    libcurl.easy_setopt(curl, CURLOPT_USERAGENT, "nnl");
    libcurl.easy_setopt(curl, CURLOPT_BUFFERSIZE, (long)BUFFER_BYTES);
    libcurl.easy_setopt(curl, CURLOPT_HEADERFUNCTION, take_header);
    libcurl.easy_setopt(curl, CURLOPT_HEADERDATA, http);
    libcurl.easy_setopt(curl, CURLOPT_WRITEFUNCTION, take_body);
    libcurl.easy_setopt(curl, CURLOPT_WRITEDATA, http);
    libcurl.easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 1L);

    const char *bundle = environment("REQUESTS_CA_BUNDLE"), *folder = environment("SSL_CERT_DIR");
    if (!bundle) bundle = environment("CURL_CA_BUNDLE");
    if (!bundle) bundle = environment("SSL_CERT_FILE");
    if (bundle) libcurl.easy_setopt(curl, CURLOPT_CAINFO, bundle);
    if (folder) libcurl.easy_setopt(curl, CURLOPT_CAPATH, folder);
}

Http *http_new(const char *home, const char *token, Error *err) {
    if (!curl_library_load(err)) return NULL;
    Http *http = calloc(1, sizeof *http);
    if (!http || !(http->curl = libcurl.easy_init()) || !(http->token = strdup(token))) {
        fail_memory(err);
    } else if ((http->home = origin_of(home, err))) {
        configure(http);
        return http;
    }
    http_free(http);
    return NULL;
}

void http_free(Http *http) {
    if (!http) return;
    libcurl.easy_cleanup(http->curl);
    text_free(&http->headers);
    free(http->home);
    free(http->token);
    free(http);
}

const char *http_home(const Http *http) { return http->home; }

static HttpResult explain(Http *http, CURLcode code, const char *origin) {
    if (http->refused) return HTTP_FAILED;
    fail(http->err, "%s %s: %s", http_status(http) ? "lost the connection to" : "cannot reach",
         origin, *http->reason ? http->reason : libcurl.easy_strerror(code));
    if (code != CURLE_PEER_FAILED_VERIFICATION && code != CURLE_SSL_CACERT_BADFILE)
        return HTTP_UNREACHABLE;
    error_append(http->err, "; REQUESTS_CA_BUNDLE, CURL_CA_BUNDLE or SSL_CERT_FILE can name the "
                            "certificates to trust");
    return HTTP_FAILED;
}

static HttpResult exchange(Http *http, const char *url, const char *origin) {
    bool sends_token = *http->token && strcasecmp(origin, http->home) == 0;
    http->reason[0] = '\0';
    CURLcode code = libcurl.easy_setopt(http->curl, CURLOPT_URL, url);
    libcurl.easy_setopt(http->curl, CURLOPT_XOAUTH2_BEARER, sends_token ? http->token : NULL);
    libcurl.easy_setopt(http->curl, CURLOPT_HTTPAUTH,
                        sends_token ? CURLAUTH_BEARER : CURLAUTH_BASIC);
    if (code == CURLE_OK) code = libcurl.easy_perform(http->curl);
    return code == CURLE_OK ? HTTP_ANSWERED : explain(http, code, origin);
}

// Where the latest response redirects to, or NULL.
static const char *redirection(const Http *http) {
    char *url = NULL;
    libcurl.easy_getinfo(http->curl, CURLINFO_REDIRECT_URL, &url);
    return url;
}

static HttpResult follow(Http *http, const HttpRequest *request, Error *err) {
    const char *url = request->url;
    for (int hop = 0; hop <= MAX_REDIRECTS; hop++) {
        char *origin = origin_of(url, err);
        if (!origin) return HTTP_FAILED;
        bool stops = hop > 0 && request->stop_at && *http_header(http, request->stop_at) &&
                     strcasecmp(origin, http->home) != 0;
        HttpResult result = stops ? HTTP_ANSWERED : exchange(http, url, origin);
        free(origin);
        if (stops || result != HTTP_ANSWERED || !(url = redirection(http))) return result;
    }
    fail(err, "%s redirects more than %d times", http->home, MAX_REDIRECTS);
    return HTTP_FAILED;
}

HttpResult http_request(Http *http, const HttpRequest *request, Error *err) {
    char range[32];
    (void)snprintf(range, sizeof range, "%ju-", (uintmax_t)request->start);
    libcurl.easy_setopt(http->curl, CURLOPT_RANGE, request->start ? range : NULL);
    libcurl.easy_setopt(http->curl, request->receive ? CURLOPT_HTTPGET : CURLOPT_NOBODY, 1L);
    libcurl.easy_setopt(http->curl, CURLOPT_CONNECTTIMEOUT, request->timeout);
    libcurl.easy_setopt(http->curl, CURLOPT_LOW_SPEED_TIME, request->timeout);
    http->request = request;
    http->err = err;
    http->refused = false;
    HttpResult result = follow(http, request, err);
    if (result != HTTP_ANSWERED) http_mask_token(http, err->text);
    return result;
}

long http_status(const Http *http) {
    long status = 0;
    libcurl.easy_getinfo(http->curl, CURLINFO_RESPONSE_CODE, &status);
    return status;
}

const char *http_header(const Http *http, const char *name) {
    size_t length = strlen(name);
    for (size_t at = 0; at < http->headers.length; at += strlen(http->headers.bytes + at) + 1) {
        const char *line = http->headers.bytes + at;
        if (strncasecmp(line, name, length) != 0 || line[length] != ':') continue;
        const char *value = line + length + 1;
        return value + strspn(value, " \t");
    }
    return "";
}

void url_add_escaped(Text *url, const char *part, const char *keep) {
    for (const unsigned char *at = (const unsigned char *)part; *at; at++) {
        bool is_plain = (*at < 0x80 && isalnum(*at)) || strchr("-._~", *at) || strchr(keep, *at);
        text_format(url, is_plain ? "%c" : "%%%02X", *at);
    }
}
