# shellcheck shell=bash
. "$ROOT/tests/cli/lib.sh"

cat >messy.nnl <<'END'


# A comment stays.
module   M( n:int,
    k : float=- 1,* ,flag=true ){

      param w:i64 [ n ,* [2] ]=0 # near
	fn forward (x:[ ...,n ])->[... ,n]{return x [ : ,1 : -1,::2 ] . T*-k**2}     # lined up



 if not flag{ }
   else {
  # within
 total=1+
 2
 }
}
sizes={"a":[
1 ,2,
],"b":f"{ 1+1 :>3}  x"}
for i in 0 .. 3{print (i,end="");f=fn (*xs){
return 1 .abs()
}}
END
cat >neat.nnl <<'END'
# A comment stays.
module M(n: int,
         k: float = -1, *, flag = true) {
  param w: i64[n, *[2]] = 0  # near
  fn forward(x: [..., n]) -> [..., n] { return x[:, 1:-1, ::2].T * -k ** 2 }     # lined up

  if not flag { }
  else {
    # within
    total = 1 +
            2
  }
}
sizes = {"a": [
  1, 2,
], "b": f"{ 1+1 :>3}  x"}
for i in 0..3 { print(i, end = ""); f = fn(*xs) {
  return 1 .abs()
} }
END

begin "--check lists what would change, and changes nothing"
cp messy.nnl before.nnl
fails 1 nnl fmt --check messy.nnl neat.nnl
output_is messy.nnl
cmp messy.nnl before.nnl

begin "fmt decides the spaces and keeps the rest"
succeeds nnl fmt - <messy.nnl
output_is <neat.nnl
succeeds nnl fmt messy.nnl
cmp messy.nnl neat.nnl

begin "a file as Windows saves it becomes a plain one"
{ printf '\xEF\xBB\xBF' && sed 's/$/\r/' neat.nnl; } >windows.nnl
succeeds nnl fmt windows.nnl
cmp windows.nnl neat.nnl

begin "a syntax error leaves the file alone"
echo 'x = (1 +' | tee broken.nnl >before.nnl
fails 1 nnl fmt broken.nnl
error_has "broken.nnl:1:5"
cmp broken.nnl before.nnl

begin "formatting twice changes nothing, and a script means what it did"
cp -r "$ROOT"/tests/scripts/{language,modules} "$ROOT/stdlib" .
mapfile -t files < <(find language modules stdlib -name '*.nnl')
sed -i 's/^ *//' "${files[@]}"
succeeds nnl fmt "${files[@]}"
succeeds nnl fmt --check "${files[@]}"
succeeds nnl run language/functions.nnl
output_is < <(sed -n 's/.*# expect: //p' language/functions.nnl)
