# shellcheck shell=bash
# The code in the README and the docs. recipes.md and comparing.md have tests of their own.
# tests/reference/test_docs.py runs the blocks that need the hub or Python.
. "$ROOT/tests/docs/_blocks.sh"

for page in README.md $(cd "$ROOT" && echo docs/*.md); do
    [[ $page =~ /(recipes|comparing|reference).md ]] || run_page "$page" offline
done

begin "every block of nnl parses"
for block in */blocks/*.nnl; do succeeds nnl fmt - <"$block"; done

begin "every link between the pages leads somewhere"
for page in "$ROOT/README.md" "$ROOT"/docs/*.md; do
    while read -r link; do
        succeeds ls "$(dirname "$page")/$link"
    done < <(grep -oE '\]\([A-Za-z./_-]+\.(md|png|h|nnl)' "$page" | cut -c 3- | sort -u || true)
done
