// curl_library.c: finds libcurl's functions, once.
#include "interp/formats/curl_library.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>

CurlLibrary libcurl;
static char failure[256];

static void *find(void *library, const char *name) {
    void *function = library ? dlsym(library, name) : NULL;
    if (!function && !*failure) (void)snprintf(failure, sizeof failure, "%s", dlerror());
    return function;
}

#define FIND(name) .name = (__typeof__(libcurl.name))find(library, "curl_" #name)

static void load(void) {
    void *library = dlopen("libcurl.so.4", RTLD_NOW);
    libcurl = (CurlLibrary){
        FIND(easy_init),    FIND(easy_cleanup),  FIND(easy_setopt), FIND(easy_getinfo),
        FIND(easy_perform), FIND(easy_strerror), FIND(url),         FIND(url_cleanup),
        FIND(url_set),      FIND(url_get),       FIND(free),
    };
}

bool curl_library_load(Error *err) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    return !*failure || fail(err, "reaching the hub needs libcurl: %s", failure);
}
