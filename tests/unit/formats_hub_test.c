// formats_hub_test.c: the hub's client against a mock on loopback.
//
// The mock is two servers, as the hub is. The first serves config.json itself, and redirects
// `weights` to the second, which stands for the storage host.
#include "tests/unit/formats_fixture.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include "interp/formats/hub.h"

#define COMMIT "0123456789abcdef0123456789abcdef01234567"
#define CONFIG "{}\n"
#define CONFIG_HASH "0967ef424bce6791893e9a57bb952f80fd536e93"             // from `git hash-object`
#define WEIGHTS "abcdbcdecdefdefgefghfghighijhijkijkljklmklmnlmnomnopnopq" // from FIPS 180-2
#define WEIGHTS_HASH "248d6a61d20638b8e5c026930c3e6039a33ce45964ff2167f6ecedd419db06c1"
#define CACHED "home/hub/models--org--name/"
#define PARTIAL CACHED "blobs/" WEIGHTS_HASH ".incomplete"

typedef struct {
    int listener, port;
    pthread_t thread;
    char requests[16384]; // all of them, as they came
} Server;

static Server front, storage;

static struct {
    const char *answer;  // the front's status and headers, for every request
    const char *weights; // what the storage sends
    int piece;           // it hangs up after this many bytes of each answer
    int end;             // and never sends past this one
    bool ignores_range;
} faults;

static char warning[1024], found[1024];
static uint64_t done, total;
static int held_lock = -1;

// ---- The mock

static void answer_front(int peer, const char *request) {
    if (faults.answer)
        dprintf(peer, "HTTP/1.0 %s\r\n\r\n", faults.answer);
    else if (strstr(request, "/weights HTTP"))
        dprintf(peer,
                "HTTP/1.0 302 Found\r\nX-Repo-Commit: " COMMIT "\r\nX-Linked-Size: 56\r\n"
                "X-Linked-Etag: \"" WEIGHTS_HASH "\"\r\nContent-Length: 0\r\n"
                "Location: http://127.0.0.1:%d/signed\r\n\r\n",
                storage.port);
    else if (strstr(request, "/config.json HTTP"))
        dprintf(peer, "HTTP/1.0 307 Moved\r\nLocation: /moved\r\n\r\n");
    else if (strstr(request, " /moved HTTP"))
        dprintf(peer,
                "HTTP/1.0 200 OK\r\nx-repo-commit: " COMMIT "\r\nContent-Length: 3\r\n"
                "etag: W/\"" CONFIG_HASH "\"\r\n\r\n%s",
                *request == 'G' ? CONFIG : "");
    else
        dprintf(peer, "HTTP/1.0 404 Not Found\r\nX-Error-Code: EntryNotFound\r\n\r\n");
}

static void answer_storage(int peer, const char *request) {
    const char *range = faults.ignores_range ? NULL : strstr(request, "Range: bytes=");
    int start = range ? (int)strtol(strchr(range, '=') + 1, NULL, 10) : 0;
    int size = (int)strlen(faults.weights);
    if (range)
        dprintf(peer, "HTTP/1.0 206 Partial\r\nContent-Range: bytes %d-%d/%d\r\n", start, size - 1,
                size);
    else
        dprintf(peer, "HTTP/1.0 200 OK\r\n");
    int count = faults.end - start < faults.piece ? faults.end - start : faults.piece;
    dprintf(peer, "Content-Length: %d\r\n\r\n%.*s", size - start, count, faults.weights + start);
}

static void *serve(void *context) {
    Server *server = context;
    for (int peer; (peer = accept(server->listener, NULL, NULL)) >= 0; close(peer)) {
        char *request = strchr(server->requests, '\0'), *end = request;
        const char *last = server->requests + sizeof server->requests - 1;
        while (!strstr(request, "\r\n\r\n") && end < last && read(peer, end, 1) == 1) end++;
        (server == &front ? answer_front : answer_storage)(peer, request);
    }
    return NULL;
}

static void start(Server *server) {
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    *server = (Server){.listener = socket(AF_INET, SOCK_STREAM, 0)};
    ck_assert(bind(server->listener, (struct sockaddr *)&address, size) == 0 &&
              getsockname(server->listener, (struct sockaddr *)&address, &size) == 0 &&
              listen(server->listener, 8) == 0 &&
              pthread_create(&server->thread, NULL, serve, server) == 0);
    server->port = ntohs(address.sin_port);
}

static void stop(Server *server) {
    if (server->listener < 0) return;
    shutdown(server->listener, SHUT_RDWR);
    pthread_join(server->thread, NULL);
    close(server->listener);
    server->listener = -1;
}

static void set_address(const char *variable, const Server *server) {
    char address[64];
    snprintf(address, sizeof address, "http://127.0.0.1:%d/", server->port);
    setenv(variable, address, true);
}

static void start_mock(void) {
    signal(SIGPIPE, SIG_IGN);
    faults.weights = WEIGHTS;
    faults.piece = faults.end = 1000;
    start(&front);
    start(&storage);
    const char *const inherited[] = {"HF_TOKEN",
                                     "HUGGING_FACE_HUB_TOKEN",
                                     "HF_TOKEN_PATH",
                                     "HF_HUB_CACHE",
                                     "HUGGINGFACE_HUB_CACHE",
                                     "HF_HUB_OFFLINE",
                                     "TRANSFORMERS_OFFLINE",
                                     "NO_PROXY"};
    for (size_t i = 0; i < COUNT_OF(inherited); i++) unsetenv(inherited[i]);
    setenv("no_proxy", "*", true);
    setenv("HF_HOME", "home", true);
    set_address("HF_ENDPOINT", &front);
}

static void stop_mock(void) {
    stop(&front);
    stop(&storage);
}

// ---- The client

static void note_progress(void *context, const char *file, uint64_t so_far, uint64_t all) {
    (void)context, (void)file;
    done = so_far;
    total = all;
}

static void note_warning(void *context, const char *message) {
    (void)context;
    snprintf(warning, sizeof warning, "%s", message);
    if (held_lock >= 0) close(held_lock);
}

// Leaves the file's content in `found`, or "absent".
static bool get_from(const char *name, const char *file) {
    Hub *hub = hub_open(name, &(HubObserver){note_progress, note_warning, NULL}, &err);
    char *path = NULL;
    bool ok = hub && hub_file(hub, file, &path, &err);
    if (hub) ck_assert_str_eq(hub_commit(hub), COMMIT);
    snprintf(found, sizeof found, "absent");
    if (path) read_bytes(path, found, sizeof found);
    free(path);
    hub_close(hub);
    return ok;
}

static bool get(const char *file) { return get_from("hf:org/name", file); }

static void assert_gets(const char *file, const char *content) {
    assert_ok(get(file));
    ck_assert_str_eq(found, content);
}

START_TEST(fills_the_standard_cache) {
    assert_gets("config.json", CONFIG);
    assert_gets("sub dir/weights", WEIGHTS);
    ck_assert(done == 56 && total == 56);
    ck_assert(strstr(front.requests, "GET /org/name/resolve/" COMMIT "/sub%20dir/weights "));
    assert_gets("other.json", "absent");

    read_bytes(CACHED "refs/main", found, sizeof found);
    ck_assert_str_eq(found, COMMIT);
    char target[256] = "";
    ck_assert(readlink(CACHED "snapshots/" COMMIT "/sub dir/weights", target, 255) > 0);
    ck_assert_str_eq(target, "../../../blobs/" WEIGHTS_HASH);
    ck_assert(file_exists(CACHED ".no_exist/" COMMIT "/other.json") && !file_exists(PARTIAL));

    stop(&storage);
    assert_gets("weights", WEIGHTS); // the same blob
    assert_ok(get_from("hf:org/name@refs/pr/1", "config.json"));
    ck_assert(strstr(front.requests, "/resolve/refs%2Fpr%2F1/config.json"));
    ck_assert_str_eq(warning, "");
}
END_TEST

START_TEST(sends_the_token_to_the_hub_alone) {
    ck_assert_int_eq(mkdir("home", 0777), 0);
    write_string("home/token", _i ? "other" : "hf_mock\r\n");
    if (_i) setenv("HF_TOKEN", "hf_mock", true);
    assert_gets("weights", WEIGHTS);
    ck_assert(strstr(strstr(front.requests, "GET "), "Authorization: Bearer hf_mock\r\n"));
    ck_assert(starts_with(storage.requests, "GET /signed"));
    ck_assert(!strstr(storage.requests, "hf_mock") && !strstr(storage.requests, "Authorization"));
}
END_TEST

START_TEST(keeps_the_token_from_where_the_hub_redirects) {
    char answer[128];
    snprintf(answer, sizeof answer, "302 Found\r\nLocation: http://127.0.0.1:%d/", storage.port);
    faults.answer = answer;
    setenv("HF_TOKEN", "hf_mock", true);
    assert_fails(get("weights"), "it names no commit");
    ck_assert(strstr(front.requests, "hf_mock") && starts_with(storage.requests, "HEAD / "));
    ck_assert(!strstr(storage.requests, "hf_mock"));
}
END_TEST

static const char *const echoes[][2] = {
    {"403 Forbidden\r\nX-Error-Message: Bearer hf_mock is no good", "Bearer ******* is no good"},
    {"302 Found\r\nLocation: file:///absent/hf_mock", "/absent/*******' is not an http://"},
};

START_TEST(keeps_the_token_out_of_errors_and_warnings) {
    setenv("HF_TOKEN", "hf_mock", true);
    faults.answer = echoes[_i][0];
    assert_fails(get("config.json"), echoes[_i][1]);
    faults.answer = NULL;
    assert_gets("config.json", CONFIG);
    faults.answer = echoes[_i][0];
    assert_gets("config.json", CONFIG);
    ck_assert(strstr(warning, echoes[_i][1]));

    setenv("HF_TOKEN", "hf_mock\r\nHost: other", true);
    assert_fails(get("config.json"), "must be a single word");
    ck_assert(!strstr(err.text, "hf_mock"));
}
END_TEST

START_TEST(goes_through_a_proxy) {
    unsetenv("no_proxy");
    set_address("HF_ENDPOINT", &storage);
    set_address("http_proxy", &front);
    faults.answer = "404 Not Found\r\nX-Repo-Commit: " COMMIT;
    assert_gets("config.json", "absent");
    ck_assert(starts_with(front.requests, "HEAD http://127.0.0.1:") && !*storage.requests);
}
END_TEST

START_TEST(resumes_whenever_the_connection_breaks) {
    faults.piece = 10;
    assert_gets("weights", WEIGHTS);
    ck_assert(strstr(storage.requests, "Range: bytes=50-"));
}
END_TEST

START_TEST(resumes_in_a_later_run) {
    faults.end = 20;
    assert_fails(get("weights"), "cannot download weights: lost the connection to");
    ck_assert_uint_eq(read_bytes(PARTIAL, found, sizeof found), 20);
    faults.end = 1000;
    faults.ignores_range = _i == 1;
    if (_i == 2) write_string(PARTIAL, "twenty damaged bytes");
    memset(storage.requests, 0, sizeof storage.requests);
    assert_gets("weights", WEIGHTS);
    ck_assert(strstr(storage.requests, "Range: bytes=20-"));
}
END_TEST

START_TEST(keeps_nothing_of_the_wrong_content) {
    faults.weights = _i ? WEIGHTS "more" : "<html>Sign in to this network</html>";
    assert_fails(get("weights"), _i ? "sent more of weights" : "weights arrived damaged");
    ck_assert(!file_exists(PARTIAL) && !file_exists(CACHED "blobs/" WEIGHTS_HASH));
}
END_TEST

START_TEST(names_a_full_disk) {
    assert_gets("config.json", CONFIG);
    struct rlimit before, limit;
    ck_assert_int_eq(getrlimit(RLIMIT_FSIZE, &before), 0);
    limit = (struct rlimit){30, before.rlim_max};
    signal(SIGXFSZ, SIG_IGN);
    Hub *hub = hub_open("hf:org/name", NULL, &err);
    char *path = NULL;
    setrlimit(RLIMIT_FSIZE, &limit); // Check cannot write its own log meanwhile
    bool ok = hub_file(hub, "weights", &path, &err);
    setrlimit(RLIMIT_FSIZE, &before);
    hub_close(hub);
    assert_fails(ok, "cannot write " PARTIAL ": File too large");
    assert_gets("weights", WEIGHTS);
}
END_TEST

START_TEST(waits_for_another_download) {
    assert_gets("config.json", CONFIG);
    held_lock = open("home/hub/.locks/models--org--name/" WEIGHTS_HASH ".lock", O_CREAT, 0666);
    ck_assert_int_eq(flock(held_lock, LOCK_EX), 0);
    assert_gets("weights", WEIGHTS);
    ck_assert_str_eq(warning, "waiting for another process that is downloading weights");
}
END_TEST

START_TEST(uses_the_cache_without_the_hub) {
    assert_gets("config.json", CONFIG);
    assert_gets("other.json", "absent");
    size_t asked = strlen(front.requests);
    const char *cause = _i ? "HF_HUB_OFFLINE is set" : "cannot reach http://127.0.0.1:";
    if (_i)
        setenv("HF_HUB_OFFLINE", "Yes", true);
    else
        stop(&front);

    assert_gets("config.json", CONFIG);
    ck_assert(_i ? !*warning
                 : starts_with(warning, "using the cached copy of hf:org/name: cannot"));
    assert_gets("other.json", "absent");
    assert_ok(get_from("hf:org/name@" COMMIT, "config.json"));
    assert_fails(get("weights"), "weights of hf:org/name is not in the cache");
    assert_fails(get("weights"), cause);
    assert_fails(get_from("hf:org/never", "config.json"), cause);
    ck_assert_uint_eq(strlen(front.requests), asked);
}
END_TEST

static const struct {
    const char *answer, *error;
} refusals[] = {
    {"401 No\r\nX-Error-Code: RepoNotFound", "the hub has no model 'org/name'; check the name"},
    {"404 No", "the hub has no model 'org/name'"},
    {"401 No\r\nX-Error-Code: GatedRepo", "hf:org/name is gated"},
    {"404 No\r\nX-Error-Code: RevisionNotFound", "hf:org/name has no revision 'main'"},
    {"403 No\r\nX-Error-Message: Not for you", "with HTTP status 403: Not for you"},
    {"429 No", "too many requests"},
    {"503 No", "failed to serve hf:org/name with HTTP status 503"},
    {"200 OK", "it names no commit"},
    {"200 OK\r\nX-Repo-Commit: ../../x", "it names no commit"},
    {"200 OK\r\nX-Repo-Commit: " COMMIT "\r\nETag: \"../x\"", "gives no hash for config.json"},
    {"302 Found\r\nLocation: /again", "redirects more than 10 times"},
};

START_TEST(names_the_cause) {
    faults.answer = refusals[_i].answer;
    assert_fails(get("config.json"), refusals[_i].error);
}
END_TEST

START_TEST(refuses_wrong_names) {
    const char *const names[] = {"hf:", "hf:a/b/c", "hf:../b", "hf:a b", "hf:a/b@", "hf:a/b@../c"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        assert_fails(get_from(names[i], "config.json"), "is not of the form hf:org/name");
    ck_assert(!*front.requests);
    assert_fails(get("../config.json"), "is not a path inside hf:org/name");
    setenv("HF_ENDPOINT", "no address", true);
    assert_fails(get("config.json"), "HF_ENDPOINT: 'no address' is not an http");
}
END_TEST

int main(void) {
    TCase *tests = new_case("hub");
    tcase_add_checked_fixture(tests, start_mock, stop_mock);
    tcase_add_test(tests, fills_the_standard_cache);
    tcase_add_loop_test(tests, sends_the_token_to_the_hub_alone, 0, 2);
    tcase_add_test(tests, keeps_the_token_from_where_the_hub_redirects);
    tcase_add_loop_test(tests, keeps_the_token_out_of_errors_and_warnings, 0, COUNT_OF(echoes));
    tcase_add_test(tests, goes_through_a_proxy);
    tcase_add_test(tests, resumes_whenever_the_connection_breaks);
    tcase_add_loop_test(tests, resumes_in_a_later_run, 0, 3);
    tcase_add_loop_test(tests, keeps_nothing_of_the_wrong_content, 0, 2);
    tcase_add_test(tests, names_a_full_disk);
    tcase_add_test(tests, waits_for_another_download);
    tcase_add_loop_test(tests, uses_the_cache_without_the_hub, 0, 2);
    tcase_add_loop_test(tests, names_the_cause, 0, COUNT_OF(refusals));
    tcase_add_test(tests, refuses_wrong_names);
    return run_tests(tests);
}
