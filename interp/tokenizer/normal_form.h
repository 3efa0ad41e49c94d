// normal_form.h: Unicode's four normal forms.
#pragma once

#include "interp/tokenizer/piece.h"

typedef struct {
    bool composes;      // NFC and NFKC
    bool is_compatible; // NFKC and NFKD
} NormalForm;

void normal_form_apply(NormalForm form, Piece piece, Draft *out);
