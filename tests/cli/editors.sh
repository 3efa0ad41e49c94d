# shellcheck shell=bash
# The files in docs/editors and docs/shell, in Vim and zsh themselves where those are installed.
. "$ROOT/tests/cli/lib.sh"

keywords=$(sed -nE 's/^ +"([a-z]+)" +\{.*/\1/p' "$ROOT/lang/syntax/lexer.re")

# Prints Vim's class for each character of a file, as a letter.
classes() {
    cat >classes.vim <<'END'
let letters = {'': '.', 'Comment': 'c', 'String': 's', 'Special': 'e', 'Number': 'n', 'Type': 't',
      \ 'Function': 'm', 'Constant': 'v', 'Identifier': 'i'}
function Class(row, column)
  let name = synIDattr(synID(a:row, a:column, 1), 'name')
  let link = name == '' ? '' : matchstr(execute('highlight ' . name), 'links to \zs\w*')
  return get(g:letters, link, 'k')
endfunction
call writefile(map(range(1, line('$')),
      \ {_, row -> join(map(range(1, len(getline(row))), {_, at -> Class(row, at)}), '')}), 'classes')
END
    vim -Nes -u NONE -i NONE --cmd "set runtimepath+=$ROOT/docs/editors/vim" \
        --cmd 'filetype plugin on | syntax on' "$1" -S classes.vim -c q
    cat classes
}

begin "Vim colours a script"
if command -v vim >/dev/null; then
    cat >sample <<'END'
module Net(n: int = 0xff) { # it's
kkkkkk.mmm....ttt...nnnn....cccccc
  param w: f32[n] = 1.5e-3
..kkkkk....ttt......nnnnnn
  show = self.in.use + 0..4
.........iiii..........n..n
x = "a\"#" + r"\d" if true
....sseess...sssss.kk.vvvv
f"{x:#x} {{ {m["k"]}" + Relu()
sse.eeeeseese..sss.es...mmmm..
"""a
ssss
#""" + 1
ssss...n
END
    sed -n 'p;n' sample >sample.nnl
    succeeds classes sample.nnl
    sed -n 'n;p' sample | output_is
    for word in $keywords; do echo "$word x"; done >words.nnl
    succeeds classes words.nnl
    test "$(grep -c '^[kv]' "$OUTPUT")" = "$(wc -w <<<"$keywords")"
else
    skip "there is no vim"
fi

begin "VS Code's grammar has sound patterns, and knows every keyword"
cat >grammar.nnl <<'END'
fn patterns(rule: map) -> list {
  found = [rule[key] for key in ["match", "begin"] if key in rule]
  for inner in rule.get("patterns", []) {
    found += patterns(inner)
  }
  return found
}

fn main(folder: path, keywords: list[str]) {
  manifest = load(f"{folder}/package.json")["contributes"]
  grammar = load(f"{folder}/{manifest["grammars"][0]["path"]}")
  assert(grammar["scopeName"] == manifest["grammars"][0]["scopeName"])
  assert("comments" in load(f"{folder}/{manifest["languages"][0]["configuration"]}"))
  for word in keywords {
    matches = [f"{word} x".regex_match(pattern) for pattern in patterns(grammar)]
    assert(word in [match[0] for match in matches if match], word)
  }
}
END
# shellcheck disable=SC2086
succeeds nnl run grammar.nnl "$ROOT/docs/editors/vscode" $keywords

begin "zsh completes commands, options and files"
if command -v zsh >/dev/null; then
    cat >complete.zsh <<'END'
zmodload zsh/zpty
zpty shell zsh -f -i
zpty -w shell "fpath=($ROOT/docs/shell \$fpath); autoload compinit; compinit -u -D"
zpty -w shell 'tell() { print -r -- $BUFFER >>lines; BUFFER=; print DO${:-NE} }; zle -N tell; bindkey ^T tell'
zpty -w shell 'print REA${:-DY}'
zpty -r shell ignored '*READY*'
for line; do
  zpty -w -n shell $line$'\t\C-t'
  zpty -r shell ignored '*DONE*'
done
zpty -d shell
sed 's/ *$//' lines
END
    touch 'my model.db'
    succeeds timeout 100 zsh -f complete.zsh 'nnl quan' 'nnl --ver' 'nnl tree --pl' 'nnl init --ou' 'nnl tree my'
    output_is 'nnl quantize' 'nnl --version' 'nnl tree --plain' 'nnl init --output' 'nnl tree my\ model.db'
else
    skip "there is no zsh"
fi
