# shellcheck shell=bash
# usage: _surface.sh. Prints the public surface of the `nnl` on PATH, a line for each part of it.
set -eu
root=$(dirname "$0")/../..

# Each signature that `:help` shows, on one line and without the comment.
signatures() {
    nnl repl <<<"$1"$'\n:help [A-Za-z]*' | awk '
        function flush() { if (line) print line; line = "" }
        depth > 0 { sub(/^ +/, " "); line = line $0 }
        depth == 0 && /^(fn|module) / { line = $0; owner = $2; sub(/\(.*/, "", owner) }
        depth == 0 && /^  fn [a-z_0-9]+\(/ { line = "fn " owner "." substr($0, 6) }
        line { copy = line; depth = gsub(/\(/, "", copy) - gsub(/\)/, "", copy); if (!depth) flush() }'
}

prelude=$(signatures "")
echo "$prelude"
for file in "$root"/stdlib/models/*.nnl; do
    name=models.$(basename "$file" .nnl)
    signatures "use $name" | { grep -vxF "$prelude" || true; } | sed -E "s/^(fn|module) /&$name:/"
done

for command in $(nnl --help | awk '/^  [a-z]/ { print $1 }'); do
    echo "command $command"
    nnl "$command" --help | sed -nE "s/^  ((-., )?--[a-z-]+).*/option $command \1/p"
done

nnl sql "$root/tests/compatibility/format_1.db" "
    SELECT printf('column %s %d %s', t.name, c.cid, c.name)
    FROM (SELECT name FROM sqlite_temp_master WHERE type = 'view'
          UNION SELECT 'weights' UNION SELECT 'vocabulary') t, pragma_table_xinfo(t.name) c;
    SELECT DISTINCT printf('function %s %d', name, narg) FROM pragma_function_list
    WHERE name GLOB 'nnl_*' OR name = 'under' ORDER BY 1"
