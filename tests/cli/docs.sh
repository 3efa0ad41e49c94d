# shellcheck shell=bash
# The code in the README and the docs. recipes.md and comparing.md have tests of their own.
. "$ROOT/tests/cli/lib.sh"

# Writes each block of a page in one language to PREFIX1, PREFIX2 and so on.
blocks() {
    awk -v fence="\`\`\`$2" -v prefix="$3" '
        $0 == fence { file = prefix (++count); next }
        /^```/ { file = "" }
        file { print >file }' "$ROOT/$1"
}

begin "every block of nnl parses"
for page in README.md $(cd "$ROOT" && echo docs/*.md); do blocks "$page" nnl "${page##*/}."; done
for block in *.md.*; do succeeds nnl fmt - <"$block"; done

begin "the README's model trains"
succeeds nnl run README.md.1 --db readme.db --epochs 2
error_has "epoch 2/2"

begin "the language's first example runs"
succeeds nnl run language.md.1 --rows 8
output_matches '^\[8, 384\] mean '

begin "the tutorial's commands print what their comments say"
cat tutorial.md.1 tutorial.md.2 >circle.nnl
blocks docs/tutorial.md sh steps.
while IFS= read -r -u 3 line; do
    succeeds bash -c "$line"
    if [[ $line == *'  # '* ]]; then output_is "${line##*  # }"; fi
done 3< <(cat steps.*)

begin "every link between the pages leads somewhere"
for page in "$ROOT/README.md" "$ROOT"/docs/*.md; do
    while read -r link; do
        succeeds ls "$(dirname "$page")/$link"
    done < <(grep -oE '\]\([A-Za-z./_-]+\.(md|png|h|nnl)' "$page" | cut -c 3- | sort -u || true)
done
