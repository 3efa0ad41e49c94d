"""Holds each loss to PyTorch's in value and gradients, and each metric to its definition."""

import itertools
import statistics

import pytest
import torch
import torch.nn.functional as F

from harness import assert_close

torch.manual_seed(0)
A, B, C = torch.randn(3, 6, 5) * 2
MAP, MAP_LABELS = torch.randn(3, 5, 2, 4), torch.randint(5, (3, 2, 4))
LABELS, WEIGHT = torch.tensor([0, 4, 2, 2, 1, 3]), torch.rand(5) + 0.5
IGNORED = torch.tensor([0, -100, 2, 2, -100, 3])
SIGNS, FRACTIONS = B.sign(), torch.rand(6, 5)
EXTREMES = torch.tensor([-200.0, -30, 0, 30, 200]).expand(6, 5)
CERTAIN = F.one_hot(LABELS).float()
FRAMES, SPOKEN = torch.randn(9, 4, 5), torch.tensor([[1, 1, 2], [3, 4, 0], [0, 0, 0], [2, 2, 2]])

# The name, the inputs, the other arguments, and how many of the inputs get a gradient.
CASES = [
    ("mse_loss", [A, B], {}, 2),
    ("l1_loss", [A, B], {}, 2),
    ("huber_loss", [A, B], {}, 2),
    ("huber_loss", [A, B], {"delta": 2.5}, 2),
    ("smooth_l1_loss", [A, B], {"beta": 2.5}, 2),
    ("smooth_l1_loss", [A, B], {"beta": 0.0}, 2),
    ("binary_cross_entropy", [A.sigmoid(), FRACTIONS], {"weight": WEIGHT}, 2),
    ("binary_cross_entropy", [CERTAIN, FRACTIONS.round()], {}, 0),
    ("binary_cross_entropy_with_logits", [EXTREMES, FRACTIONS], {}, 2),
    ("binary_cross_entropy_with_logits", [A, FRACTIONS], {"weight": B, "pos_weight": WEIGHT}, 1),
    ("cross_entropy", [A, LABELS], {}, 1),
    ("cross_entropy", [EXTREMES, LABELS], {}, 1),
    ("cross_entropy", [A[0], LABELS[1]], {}, 1),
    ("cross_entropy", [A, IGNORED], {"weight": WEIGHT}, 1),
    ("cross_entropy", [A, IGNORED], {"weight": WEIGHT, "label_smoothing": 0.2}, 1),
    ("cross_entropy", [MAP, MAP_LABELS], {"ignore_index": 2, "label_smoothing": 0.1}, 1),
    ("cross_entropy", [A, B.softmax(1)], {"weight": WEIGHT, "label_smoothing": 0.1}, 2),
    ("cross_entropy", [MAP, MAP.flip(0).softmax(1)], {}, 2),
    ("nll_loss", [A, IGNORED], {"weight": WEIGHT}, 1),
    ("nll_loss", [MAP, MAP_LABELS], {}, 1),
    ("multi_margin_loss", [A, LABELS], {}, 1),
    ("multi_margin_loss", [A, LABELS], {"p": 2, "margin": 0.5, "weight": WEIGHT}, 1),
    ("kl_div", [A, B.softmax(1)], {}, 2),
    ("kl_div", [A, CERTAIN], {"reduction": "batchmean"}, 1),
    ("kl_div", [A, B], {"log_target": True}, 2),
    ("poisson_nll_loss", [A, B.abs().round()], {"full": True}, 1),
    ("poisson_nll_loss", [A.abs(), B.abs()], {"log_input": False}, 2),
    ("gaussian_nll_loss", [A, B, C.abs()], {"full": True, "eps": 0.5}, 3),
    ("gaussian_nll_loss", [A, B, C[:, 0].abs()], {}, 3),
    ("cosine_embedding_loss", [A, B, SIGNS[:, 0]], {"margin": -0.2}, 2),
    ("hinge_embedding_loss", [A, SIGNS], {"margin": 2.0}, 1),
    ("soft_margin_loss", [A, SIGNS], {}, 1),
    ("margin_ranking_loss", [A, C, SIGNS], {"margin": 0.5}, 2),
    ("triplet_margin_loss", [A, B, C], {}, 3),
    ("triplet_margin_loss", [A, B, C], {"margin": 2.0, "p": 3.0, "swap": True}, 3),
    ("ctc_loss", [FRAMES, SPOKEN, [9, 6, 4, 5], [3, 2, 0, 3]], {}, 1),
    ("ctc_loss", [FRAMES, SPOKEN, [9, 6, 4, 4], [3, 2, 0, 3]], {}, 0),
    ("ctc_loss", [FRAMES, SPOKEN, [9, 6, 4, 4], [3, 2, 0, 3]], {"zero_infinity": True}, 1),
    ("ctc_loss", [FRAMES, LABELS % 4, [9, 6, 4, 5], [2, 1, 1, 2]], {"blank": 4}, 1),
]

SCRIPT = """
fn f({parameters}) {{
  results = []
  for reduction in {reductions} {{
    loss = fn() {{ return {name}({arguments}, reduction = reduction) }}
    results += [loss()] + value_and_grad(fn() {{ return sum(square(loss())) }}, [{varied}])[1]
  }}
  return concat([result.flatten() for result in results])
}}
"""


@pytest.mark.parametrize("case", CASES, ids=lambda case: case[0])
def test_loss(nnl, case):
    name, inputs, keywords, varied = case
    keywords = dict(keywords)
    reductions = [keywords.pop("reduction")] if "reduction" in keywords else ["mean", "sum", "none"]
    tensors = []

    def spelt(value):
        if not torch.is_tensor(value):
            return repr(value).lower()
        tensors.append(value.contiguous())
        return f"x{len(tensors) - 1}"

    arguments = [spelt(value) for value in inputs]
    # PyTorch's gradient of the CTC loss is right only through a log_softmax.
    arguments[0] = "log_softmax(x0)" if name == "ctc_loss" else "x0"
    arguments += [f"{'epsilon' if k == 'eps' else k} = {spelt(v)}" for k, v in keywords.items()]
    names = [f"x{i}" for i in range(len(tensors))]
    source = SCRIPT.format(
        parameters=", ".join(names),
        reductions=repr(reductions).replace("'", '"'),
        name=name,
        arguments=", ".join(arguments),
        varied=", ".join(names[:varied]),
    )
    found = torch.tensor(nnl.apply(source, *tensors))

    expected = []
    for reduction in reductions:
        x = [t.clone().requires_grad_() for t in inputs[:varied]] + inputs[varied:]
        first = x[0].log_softmax(-1) if name == "ctc_loss" else x[0]
        loss = getattr(F, name)(first, *x[1:], **keywords, reduction=reduction)
        expected += [
            loss,
            *(torch.autograd.grad(loss.square().sum(), x[:varied]) if varied else []),
        ]
    for ours, theirs in zip(found.split([t.numel() for t in expected]), expected, strict=True):
        assert_close(ours, theirs.flatten(), 2e-5)


def test_classes_on_the_last_axis(nnl):
    source = "fn f(x, labels) { return cross_entropy(x, labels, axis = -1) }"
    found = nnl.apply(source, MAP.movedim(1, -1).contiguous(), MAP_LABELS)
    assert_close(found, F.cross_entropy(MAP, MAP_LABELS), 1e-6)


# ---- Metrics


def class_rates(guesses, labels, c):
    hits = sum(guess == label == c for guess, label in zip(guesses, labels, strict=True))
    precision, recall = hits / max(guesses.count(c), 1), hits / max(labels.count(c), 1)
    return precision, recall, statistics.harmonic_mean([precision, recall])


def area(scores, is_positive):
    pairs = itertools.product(scores[is_positive].tolist(), scores[~is_positive].tolist())
    return statistics.mean((a > b) + (a == b) / 2 for a, b in pairs)


def measure(nnl, expressions, scores, labels):
    source = f"fn f(x, y) {{ return tensor([{', '.join(expressions)}], f64) }}"
    return nnl.apply(source, scores, labels)


def test_metrics_of_many_classes(nnl):
    torch.manual_seed(2)
    labels = torch.randint(4, (200,))  # class 4 is only guessed, and class 5 never occurs
    scores = torch.randn(200, 6) + F.one_hot(labels, 6) - 99 * F.one_hot(torch.tensor(5))
    guesses = scores.argmax(1)
    rates = torch.tensor([class_rates(guesses.tolist(), labels.tolist(), c) for c in range(5)])
    right = (guesses == labels).float().mean()
    expected = {
        "accuracy(x, y)": right,
        "top_k_accuracy(x, y, 2)": (scores.topk(2)[1] == labels[:, None]).sum() / 200,
        "perplexity(x, y)": F.cross_entropy(scores, labels).exp(),
        "auroc(x, y)": sum(area(scores.softmax(1)[:, c], labels == c) for c in range(4)) / 4,
    }
    for i, name in enumerate(["precision", "recall", "f1_score"]):
        expected[f"{name}(x, y)"] = rates[:, i].mean()
        expected[f'{name}(x, y, "micro")'] = right
        expected[f'{name}(x, y, "weighted")'] = rates[labels, i].mean()
    found = measure(nnl, expected, scores, labels)
    assert_close(found, [float(value) for value in expected.values()], 1e-6)


def test_metrics_of_one_logit_with_ties(nnl):
    torch.manual_seed(3)
    labels = torch.randint(2, (200,))
    scores = (2 * torch.randn(200) + labels).round()
    expected = [*class_rates((scores > 0).tolist(), labels.tolist(), 1), area(scores, labels == 1)]
    names = [f"{name}(x, y)" for name in ["precision", "recall", "f1_score", "auroc"]]
    assert_close(measure(nnl, names, scores[:, None], labels), expected, 1e-9)
