autocmd BufRead,BufNewFile *.nnl setfiletype nnl
