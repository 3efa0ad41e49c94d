setlocal expandtab shiftwidth=2 softtabstop=2 textwidth=100 commentstring=#\ %s
setlocal formatprg=nnl\ fmt\ -
