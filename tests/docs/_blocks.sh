# shellcheck shell=bash
# Runs the code blocks of a page, in order, in a folder of its own. _setting.sh makes the files that
# they mention, and completes those that are fragments. A line that ends in a comment with just a
# value, such as `# 162`, must print that.
. "$ROOT/tests/cli/lib.sh"
. "$ROOT/tests/docs/_setting.sh"

# Writes the blocks of a page to 01.sh, 02.nnl and so on, in the folder `blocks`.
split_page() {
    mkdir blocks
    awk '/^```/ { file = (inside = !inside) ? sprintf("blocks/%02d.%s", ++n, substr($0, 4)) : ""; next }
        file { print >file }' "$1"
}

check_comment() {
    local value='  # ([0-9][0-9. ]*|"[^"]*"|[0-9. ]*[[{].*[]}]( [a-z0-9]+)?)$'
    if [[ $1 =~ $value ]]; then output_has "${BASH_REMATCH[1]}"; fi
}

run_sh() {
    local line status
    if grep -q lib.sh "$1"; then
        mkdir example
        SCRATCH=$PWD/example RESULTS=$PWD/example/results succeeds bash "$1"
        succeeds grep -x passed example/results
        return
    fi
    # shellcheck disable=SC2162 # a backslash joins two lines
    while IFS= read -u 3 line; do
        if cannot_run "$line"; then continue; fi
        provide "$line"
        if [[ $line == 'nnl diff '* ]]; then status=1; else status=0; fi # it finds differences
        fails "$status" bash -o pipefail -c "$line"
        check_comment "$line"
    done 3<"$1"
}

run_nnl() {
    local line words=()
    provide "$(complete_nnl "$1")"
    complete_nnl "$1" >block.nnl
    read -ra words <<<"$(arguments_of "$1")"
    provide "${words[*]}"
    succeeds nnl run block.nnl "${words[@]}"
    while IFS= read -r line; do check_comment "$line"; done < <(grep 'print(' "$1" || true)
}

run_sql() {
    local database
    database=$(database_of "$1")
    provide "$database $(<"$1")"
    succeeds sqlite3 -bail "$database" ".load $BUILD/libnnl_sqlite" ".read $1"
}

run_c() {
    complete_c "$1" >block.c
    succeeds compile -std=c11 -D_GNU_SOURCE -Werror -fsyntax-only -I"$ROOT" -I"$BUILD" block.c
}

run_python() {
    provide "$(<"$1")"
    complete_python "$1" >block.py
    PYTHONPATH=$ROOT/tests/reference succeeds python block.py
}

run_json() { succeeds nnl run - <<<"load(\"$1\")"; }

# run_page PAGE offline|online: the blocks that need neither the hub nor Python, or the others.
run_page() {
    local block kind place
    place=$(mktemp -d "$PWD/XXXXXX")
    cd "$place" || exit
    ln -s "$BUILD" build
    split_page "$ROOT/$1"
    for block in blocks/*.{sh,nnl,sql,c,python,json}; do echo "$block"; done | sort >order
    while read -r -u 4 block; do
        [[ -e $block ]] || continue
        kind=offline
        if [[ $block == *.python ]] || needs_hub "$1" "$block"; then kind=online; fi
        [[ $kind == "$2" ]] || continue
        begin "$1: $(head -n 1 "$block")"
        if [[ $(ldd "$BUILD/nnl") == *libasan* ]] &&
            { [[ $block == *.sql ]] || grep -q 'nnl_run\|libnnl' "$block"; }; then
            skip "other programs are not built with the sanitizer"
        else
            "run_${block##*.}" "$block"
        fi
    done 4<order
    cd ..
}
