" Vim's syntax for nnl.
if exists("b:current_syntax")
  finish
endif

syntax keyword nnlStatement break continue fn return
syntax keyword nnlConditional if else
syntax keyword nnlRepeat for while
syntax keyword nnlOperator and in not or
syntax keyword nnlConstant false none true inf nan pi
syntax keyword nnlSelf self
syntax keyword nnlType bool int float str f16 bf16 f32 f64 i8 i16 i32 i64 u8 u16 u32 u64
syntax match nnlDeclaration /^\s*\zs\(module\|use\|param\|buffer\|asset\|show\)\ze\(\s\+[A-Za-z_"']\|\s*$\)/
syntax match nnlModule /\<\u\w*\ze(/
syntax match nnlNumber /\<\(0[xob][0-9a-fA-F_]\+\|\d[0-9_]*\(\.\d[0-9_]*\)\=\([eE][-+]\=\d\+\)\=\)\>/
syntax match nnlComment /#.*/ contains=@Spell
syntax match nnlMember /\.\@1<!\.\h\w*/ contains=nnlModule
syntax match nnlEscape /\\./ contained
syntax match nnlBrace /{{\|}}/ contained
syntax match nnlSpec /\(![rs]\)\=:[^][(){}"']*\ze}/ contained containedin=nnlHole
syntax region nnlHole matchgroup=nnlEscape start=/{\ze[^{]/ end=/}/ contained contains=TOP
syntax region nnlString start=/\z("""\|'''\|["']\)/ end=/\z1/ contains=nnlEscape
syntax region nnlString start=/\<r\z("""\|'''\|["']\)/ skip=/\\./ end=/\z1/
syntax region nnlString start=/\<\(f\|rf\|fr\)\z("""\|'''\|["']\)/ end=/\z1/ contains=nnlEscape,nnlBrace,nnlHole
syntax sync fromstart

highlight default link nnlStatement Statement
highlight default link nnlConditional Conditional
highlight default link nnlRepeat Repeat
highlight default link nnlOperator Operator
highlight default link nnlConstant Constant
highlight default link nnlSelf Identifier
highlight default link nnlType Type
highlight default link nnlDeclaration Keyword
highlight default link nnlModule Function
highlight default link nnlNumber Number
highlight default link nnlComment Comment
highlight default link nnlEscape Special
highlight default link nnlBrace Special
highlight default link nnlSpec Special
highlight default link nnlString String

let b:current_syntax = "nnl"
