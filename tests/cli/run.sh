# shellcheck shell=bash
# nnl run: main as a command line, --db, checkpoints, and the files that a model may touch.
. "$ROOT/tests/cli/lib.sh"

cat >args.nnl <<'END'
# Greets NAME.
# Twice, if need be.
fn main(name: str, count: int, scale: float = 1.5, batch_size = 8, loud: bool = false,
        tags: list[str] = []) {
  print(name, count, scale, batch_size, loud, tags)
}
END

begin "main's parameters are arguments and flags"
succeeds nnl run args.nnl ann 3
output_is "ann 3 1.5 8 false []"
succeeds nnl run args.nnl --scale 2 ann --batch-size=16 -3 --loud --tags a --tags b
output_is 'ann -3 2.0 16 true ["a", "b"]'
succeeds nnl run args.nnl --loud --no-loud --threads 1 -- --force 0
output_is "--force 0 1.5 8 false []"

begin "a flag takes an option as its value only after ="
succeeds nnl run args.nnl ann 3 --tags=--help --scale -1
output_is 'ann 3 -1.0 8 false ["--help"]'
for option in --force --loud; do
    fails 2 nnl run args.nnl ann 3 --tags "$option" word
    error_has "--tags needs a value"
done
fails 2 nnl run args.nnl ann 3 --db --force
error_has "--db needs a value"

begin "wrong arguments are a wrong call"
fails 2 nnl run args.nnl ann
error_has "needs the argument COUNT"
fails 2 nnl run args.nnl ann three
error_has "COUNT must be a whole number, got 'three'"
fails 2 nnl run args.nnl ann 3 more
error_has "'more'"
fails 2 nnl run args.nnl ann 3 --bach-size 2
error_has "did you mean '--batch-size'?"
fails 2 nnl run args.nnl ann 3 --thread 2
error_has "did you mean '--threads'?"
fails 2 nnl run args.nnl ann 3 --scale
error_has "--scale needs a value"
fails 2 nnl run args.nnl $'\xff' 3
error_has "NAME is not UTF-8"

begin "--help is the comment above main, and runs no top level"
echo 'error("the top level ran")' >>args.nnl
succeeds nnl run args.nnl --help
output_has "usage: nnl run args.nnl NAME COUNT" $'Greets NAME.\nTwice, if need be.' "--no-loud"
output_matches "--batch-size .*default: 8"

begin "a list takes the spare words, and a tensor is loaded"
echo 'save(tensor([1.0, 2.0]), "x.npy")' >make.nnl
nnl run make.nnl
echo 'fn main(numbers: list[int], x: tensor) { return sum(numbers) + x.sum().item() }' >sum.nnl
succeeds nnl run sum.nnl 10 20 x.npy
output_is 33.0

begin "after MODEL, a parameter of main wins over an option"
echo 'fn main(seed: int = 0) { print(seed, rand([1]).item()) }' >seed.nnl
read -r _ plain < <(nnl run seed.nnl)
succeeds nnl run seed.nnl --seed 5
output_is "5 $plain"
succeeds nnl run --seed 5 seed.nnl
output_matches '^0 '
output_lacks "$plain"

begin "a script may come from a pipe"
succeeds nnl run <(echo 'fn main(n: int) { print(n) }') 3 --threads 1
output_is 3

begin "a script with no main runs its root module's"
cat >root.nnl <<'END'
module Greeter(word: str) {
  # Says the word.
  fn main(times: int = 1) { print(word * times) }
}
model = Greeter("ha")
END
succeeds nnl run root.nnl --times 2
output_is haha
succeeds nnl run root.nnl --help
output_has "Says the word."

begin "with no main at all, a script runs its top level and a model file is refused"
echo 'model = Linear(1, 1); print("top")' | tr ';' '\n' >top.nnl
succeeds nnl run top.nnl
output_is top
fails 2 nnl run top.nnl word
succeeds nnl init top.nnl -o top.db
fails 1 nnl run top.db
error_has "has no 'main'"

cat >count.nnl <<'END'
module Holder() {
  param weight: [2] = normal(0, 1)
  buffer count: i64[] = 0
}
model = Holder()
fn main(keep: bool = false, draw: bool = false) {
  model.count += 1
  print(model.weight.tolist() if draw else model.count.item())
  if keep { checkpoint("kept", model.count.item()) }
}
END

begin "--db makes its file, and then binds to it"
first=$(nnl run count.nnl --draw --db count.db --seed 1)
succeeds nnl run count.nnl --draw --db count.db --seed 2
output_is "$first"
succeeds nnl run count.nnl --draw --seed 2
output_lacks "$first"

begin "inference never writes"
before=$(cksum count.db)
succeeds nnl run count.db
succeeds nnl run count.nnl --db count.db
output_is 1
[[ $(cksum count.db*) == "$before" ]]

begin "FILE@N is a checkpoint, and is read-only"
succeeds nnl run count.db --keep
succeeds nnl run count.db --keep
succeeds nnl run count.db
output_is 3
succeeds nnl run count.db@1
output_is 1
succeeds nnl run count.nnl --db count.db@2
output_is 2
fails 1 nnl run count.db@9
error_has "count.db" "9"
before=$(cksum count.db)
fails 1 nnl run count.db@1 --keep
error_has "error: count.db@1 is read-only"
error_lacks warning
[[ $(cksum count.db*) == "$before" ]]

begin "--db leaves no file after a failure, and takes only model files"
fails 2 nnl run count.nnl --db new.db --wrong
test ! -e new.db
fails 2 nnl run count.db --db count.db
fails 1 nnl run count.nnl --db x.npy
error_has "x.npy"

begin "--db warns of tensors that do not meet, and fails on a wrong shape"
sed 's/weight/wieght/' count.nnl >renamed.nnl
succeeds nnl run renamed.nnl --db count.db
error_has "warning" "'wieght'" "'weight'"
sed 's/\[2\]/[3]/' count.nnl >wider.nnl
fails 1 nnl run wider.nnl --db count.db
error_has "weight" "[2]" "[3]"

cat >files.nnl <<'END'
model = Linear(1, 1)
fn main(folder: path = none, peek: int = -1, put: int = -1) {
  names = ["open/a.txt", "closed/b.txt", "open/../closed/b.txt", "open/link", "open/new.txt"]
  if peek >= 0 { print(read_text(names[peek]).strip()) }
  if put >= 0 { save("written", names[put]) }
}
END
mkdir open closed
echo a >open/a.txt
echo b >closed/b.txt
ln -s ../closed/b.txt open/link
nnl init files.nnl -o files.db

begin "a script reads what the user may"
succeeds nnl run files.nnl --peek 1
output_is b

begin "a model file reads only under the paths that were typed or allowed"
fails 1 nnl run files.db --peek 0
error_has "open/a.txt" "--allow"
succeeds nnl run files.db --peek 0 --folder open
output_is a
succeeds nnl run files.db --peek 1 --allow closed --allow open
output_is b
for outside in 1 2 3; do
    fails 1 nnl run files.db --peek "$outside" --allow open
    error_has "--allow"
done

begin "a model file creates files only there, and replaces one only with --force"
fails 1 nnl run files.db --put 4 --force
test ! -e open/new.txt
succeeds nnl run files.db --put 4 --allow open
fails 1 nnl run files.db --put 0 --allow open
error_has "--force"
[[ $(<open/a.txt) == a ]]
succeeds nnl run files.db --put 0 --allow open --force
[[ $(<open/a.txt) == written ]]
fails 1 nnl run files.db --put 3 --allow open --force
[[ $(<closed/b.txt) == b ]]
