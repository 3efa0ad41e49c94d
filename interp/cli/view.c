// view.c: `nnl view`.
#include <string.h>
#include <strings.h>

#include "interp/cli/cli.h"
#include "interp/inspect/picture.h"
#include "interp/inspect/survey.h"

static const Option option_depth = {"depth", 0, "N", "draw each module N levels down as one box"};

typedef struct {
    const char *extension;
    bool (*draw)(const Subject *subject, Output *out);
} Format;

static const Format formats[] = {
    {".html", picture_page}, {".htm", picture_page},  {".png", picture_weights},
    {".gif", picture_run},   {".dot", picture_graph}, {".gv", picture_graph},
};

static const Format *choose_format(const Invocation *invocation, const char *output) {
    const char *extension = output ? strrchr(output, '.') : NULL;
    for (const Format *format = formats; extension && format < formats + COUNT_OF(formats);
         format++) {
        if (strcasecmp(extension, format->extension) != 0) continue;
        if (format->draw == picture_graph ||
            !(option_value(invocation, &option_input) || option_value(invocation, &option_depth)))
            return format;
        fail_usage(invocation->err, "--input and --depth go only with a .dot file");
        return NULL;
    }
    fail_usage(invocation->err,
               "nnl view needs -o FILE, with a name that ends in .html, .png, .dot or .gif");
    return NULL;
}

// The title is the model's name without its folder, which is nobody else's business, and the path.
static bool choose_top(const Invocation *invocation, Subject *subject, Text *title) {
    const char *name = invocation->words.items[0], *slash = strrchr(name, '/');
    const char *path = invocation->words.count > 1 ? typed_path(invocation->words.items[1]) : "";
    text_format(title, "%s%s%s", slash && !is_hub_name(name) ? slash + 1 : name, *path ? " " : "",
                path);
    subject->title = text_string(title);
    return (!title->failed || fail_memory(invocation->err)) &&
           find_top(invocation, subject->tree, &subject->top);
}

// Takes the input that `nnl check` finds. If there is none, the drawing will tell why.
static bool find_input(const Subject *subject, Shapes *shapes) {
    Survey survey = {0};
    bool is_found = survey_samples(subject->model->vm, subject->tree, subject->top, &survey) &&
                    survey.first_input.rank > 0;
    survey_free(&survey);
    return !is_found || array_push(shapes, survey.first_input) || fail_memory(subject->model->err);
}

static bool write_picture(const Format *format, const Subject *subject, const char *path) {
    Error *err = subject->model->err;
    Output *out = output_open(path, true, err);
    if (out && format->draw(subject, out)) return output_commit(out, err);
    output_abandon(out);
    return false;
}

static bool view(Invocation *invocation) {
    const char *output = option_value(invocation, &option_output);
    const Format *format = choose_format(invocation, output);
    if (!format || !check_result_file(invocation, output)) return false;

    int64_t depth = INT32_MAX;
    Shapes shapes = {0};
    Tree tree = {0};
    Text title = {0};
    Subject subject = {.tree = &tree};
    ModelMode mode = format->draw == picture_graph ? MODE_CHECK : MODE_QUIET;
    bool ok = option_integer(invocation, &option_depth, 1, INT32_MAX, &depth) &&
              input_shapes(invocation, &shapes) && (subject.model = open_model(invocation, mode)) &&
              model_tree(subject.model, false, &tree) && choose_top(invocation, &subject, &title) &&
              (format->draw != picture_graph || shapes.count || find_input(&subject, &shapes));
    subject.inputs = shapes.items;
    subject.input_count = shapes.count;
    subject.depth = (int)depth;
    ok = ok && write_picture(format, &subject, output);
    tree_free(&tree);
    model_free(subject.model);
    text_free(&title);
    array_free(&shapes);
    return ok;
}

const Command view_command = {
    .name = "view",
    .usage = "MODEL [PATH] -o FILE",
    .summary =
        "Draws a model, or the part of it at PATH.\nFILE is .html for a page to explore, .png "
        "for every weight, .dot for the forward graph,\nor .gif for the weights and the loss "
        "over the checkpoints.",
    .least_words = 1,
    .most_words = 2,
    .options = (const Option *const[]){&option_output, &option_input, &option_depth, &option_db,
                                       &option_allow, &option_force, NULL},
    .run = view,
};
