# shellcheck shell=bash
. "$ROOT/tests/cli/lib.sh"

# A hub model that has been downloaded already, so that no request is made.
export HF_HOME=$PWD/hf HF_HUB_OFFLINE=1
unset NNL_CACHE
commit=0123456789abcdef0123456789abcdef01234567
repository=hf/hub/models--some--model
mkdir -p $repository/{refs,snapshots/$commit,.no_exist/$commit}
printf %s $commit >$repository/refs/main
touch $repository/.no_exist/$commit/config.json
echo "save({\"fc.weight\": ones([3])}, \"$repository/snapshots/$commit/model.safetensors\")" >m.nnl
nnl run m.nnl

begin "starts empty"
succeeds nnl cache
output_is ""

begin "lists a model that has been used by name"
succeeds nnl tree hf:some/model
output_has "fc"
succeeds nnl cache
output_has "hf:some/model@$commit" "$XDG_CACHE_HOME/nnl/"
file=$(cut -f3 "$OUTPUT")

begin "imports it only once"
before=$(stat -c %i "$file")
succeeds nnl tree "hf:some/model@$commit"
test "$(stat -c %i "$file")" = "$before"

begin "an import that another stdlib made gives way"
mv "$file" "${file%.*.db}.0000000000000000.db"
succeeds nnl tree hf:some/model
test "$(find "$XDG_CACHE_HOME/nnl" -type f)" = "$file"

begin "NNL_CACHE moves the cache"
NNL_CACHE=own succeeds nnl tree hf:some/model
NNL_CACHE=own succeeds nnl cache
output_has "own/some--model@"

begin "--clear removes the imports and nothing else"
touch "$XDG_CACHE_HOME/nnl/mine.db"
succeeds nnl cache --clear
test "$(ls "$XDG_CACHE_HOME/nnl")" = mine.db
test -e $repository/snapshots/$commit/model.safetensors
