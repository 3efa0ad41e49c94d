"""The optimizers and schedules beside PyTorch's: the weights after ten steps of a small network."""

import math

import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file
from torch import nn, optim
from torch.optim import lr_scheduler

from harness import assert_close

STEPS = 10
SCRIPT = """
model = [Linear(4, 6), Tanh(), Linear(6, 3)]

fn main() {
  given = load("given.safetensors")
  for name in tensors(model) {
    model[name] = given[name]
  }
  optimizer = OPTIMIZER
  for step in 0..STEPS {
    x, y = given["x"][step], given["y"][step]
    _, grads = value_and_grad(fn() { return mse_loss(model(x), y) }, model)
    optimizer.step(model, grads)
  }
  save(model, "trained.safetensors")
}
"""


def compare(nnl, ours, make_step, tolerance=1e-5, one_batch=False):
    """`make_step(model)` gives a function of a closure, which computes the loss and gradients."""
    torch.manual_seed(0)
    model = nn.Sequential(nn.Linear(4, 6), nn.Tanh(), nn.Linear(6, 3))
    x, y = (torch.randn(1 if one_batch else STEPS, 16, n).expand(STEPS, -1, -1) for n in (4, 3))
    start = {name: weight.clone() for name, weight in model.state_dict().items()}
    save_file(start | {"x": x.contiguous(), "y": y.contiguous()}, nnl.folder / "given.safetensors")
    step = make_step(model)
    for i in range(STEPS):

        def closure(i=i):
            model.zero_grad()
            loss = nn.functional.mse_loss(model(x[i]), y[i])
            loss.backward()
            return loss

        step(closure)
    nnl.script(SCRIPT.replace("OPTIMIZER", ours).replace("STEPS", str(STEPS)))
    trained = load_file(nnl.folder / "trained.safetensors")
    for name, weight in model.state_dict().items():
        assert not torch.equal(weight, start[name])
        assert_close(trained[name], weight, tolerance)


PLAIN = {
    "Sgd(0.1)": lambda p: optim.SGD(p, 0.1),
    "Sgd(0.1, 0.9, 0.2, 0.05)": lambda p: optim.SGD(p, 0.1, 0.9, 0.2, 0.05),
    "Sgd(0.1, 0.9, nesterov = true)": lambda p: optim.SGD(p, 0.1, 0.9, nesterov=True),
    "Adam()": optim.Adam,
    "Adam(0.05, [0.8, 0.9], 1e-3, 0.1)": lambda p: optim.Adam(p, 0.05, (0.8, 0.9), 1e-3, 0.1),
    "Adam(0.05, [0.8, 0.5], amsgrad = true)": lambda p: optim.Adam(
        p, 0.05, (0.8, 0.5), amsgrad=True
    ),
    "AdamW(0.05)": lambda p: optim.AdamW(p, 0.05),
    "AdaGrad()": optim.Adagrad,
    "AdaGrad(0.1, 0.2, 0.05, 0.3)": lambda p: optim.Adagrad(p, 0.1, 0.2, 0.05, 0.3),
    "RmsProp()": optim.RMSprop,
    "RmsProp(0.01, 0.9, 1e-4, 0.1, 0.5, true)": lambda p: optim.RMSprop(
        p, 0.01, 0.9, 1e-4, 0.1, 0.5, True
    ),
    "Decayed(Adam(0.05), l2 = 0.1)": lambda p: optim.Adam(p, 0.05, weight_decay=0.1),
}


@pytest.mark.parametrize("ours", PLAIN)
def test_optimizer(nnl, ours):
    compare(nnl, ours, lambda model: PLAIN[ours](model.parameters()).step)


@pytest.mark.parametrize("history", [3, 100])
def test_lbfgs(nnl, history):
    def make_step(model):
        return optim.LBFGS(model.parameters(), 0.5, max_iter=1, history_size=history).step

    compare(nnl, f"Lbfgs(0.5, {history})", make_step, 1e-4, one_batch=True)


@pytest.mark.parametrize("match_adamw", [False, True])
def test_muon_by_path(nnl, monkeypatch, match_adamw):
    """PyTorch orthogonalises in bf16 for a GPU's sake. Here it is made to stay in f32."""
    monkeypatch.setattr(torch.Tensor, "bfloat16", torch.Tensor.clone)

    def make_step(model):
        adjust = "match_rms_adamw" if match_adamw else None
        muon = optim.Muon([model[0].weight, model[2].weight], 0.05, adjust_lr_fn=adjust)
        sgd = optim.SGD([model[0].bias, model[2].bias], 0.1)
        return lambda closure: (muon.step(closure), sgd.step())

    muon = f"Muon(0.05, match_adamw = {str(match_adamw).lower()})"
    compare(nnl, f'ByPath({{"*.bias": Sgd(0.1), "*": {muon}}})', make_step, 1e-4)


def test_adan(nnl):
    """PyTorch has none, so this is Algorithm 1 of Xie et al. (2022), with bias correction."""
    rate, (b1, b2, b3), decay = 0.02, (0.98, 0.92, 0.99), 0.1

    def make_step(model):
        seen = {weight: [] for weight in model.parameters()}

        def mean(xs, beta):
            shares = [beta**age for age in reversed(range(len(xs)))]
            return sum(share * x for share, x in zip(shares, xs, strict=True)) / sum(shares)

        def step(closure):
            closure()
            for weight, grads in seen.items():
                grads.append(weight.grad.clone())
                changes = [g - grads[max(i - 1, 0)] for i, g in enumerate(grads)]
                power = mean([(g + b2 * d) ** 2 for g, d in zip(grads, changes, strict=True)], b3)
                move = (mean(grads, b1) + b2 * mean(changes, b2)) / (power.sqrt() + 1e-8)
                weight.data = (weight.data - rate * move) / (1 + rate * decay)

        return step

    compare(nnl, f"Adan({rate}, weight_decay = {decay})", make_step)


def add_l1(model):
    (0.02 * sum(weight.abs().sum() for weight in model.parameters())).backward()


CHANGES = {
    "Clipped(SGD, norm = 0.3)": lambda m: nn.utils.clip_grad_norm_(m.parameters(), 0.3),
    "Clipped(SGD, norm = 30)": lambda m: nn.utils.clip_grad_norm_(m.parameters(), 30),
    "Clipped(SGD, value = 0.05)": lambda m: nn.utils.clip_grad_value_(m.parameters(), 0.05),
    "Decayed(SGD, l1 = 0.02)": add_l1,
}


@pytest.mark.parametrize("ours", CHANGES)
def test_changed_gradients(nnl, ours):
    def make_step(model):
        sgd = optim.SGD(model.parameters(), 0.1)
        return lambda closure: (closure(), CHANGES[ours](model), sgd.step())

    compare(nnl, ours.replace("SGD", "Sgd(0.1)"), make_step)


def test_accumulation(nnl):
    def make_step(model):
        adam, waiting = optim.Adam(model.parameters(), 0.05), []

        def step(closure):
            closure()
            waiting.append([weight.grad.clone() for weight in model.parameters()])
            if len(waiting) == 3:
                for weight, *grads in zip(model.parameters(), *waiting, strict=True):
                    weight.grad = sum(grads) / 3
                adam.step()
                waiting.clear()

        return step

    compare(nnl, "Accumulated(Adam(0.05), 3)", make_step)


def warm_cosine(sgd):
    parts = [lr_scheduler.LinearLR(sgd, 1 / 4, 1, 3), lr_scheduler.CosineAnnealingLR(sgd, 6)]
    return lr_scheduler.SequentialLR(sgd, parts, [4])


SCHEDULES = {
    "linear_schedule(0.2, 6, 0.05)": lambda o: lr_scheduler.LinearLR(o, 1, 0.25, 6),
    "step_schedule(0.2, 3, 0.5)": lambda o: lr_scheduler.StepLR(o, 3, 0.5),
    "exponential_schedule(0.2, 0.8)": lambda o: lr_scheduler.ExponentialLR(o, 0.8),
    "cosine_schedule(0.2, 10, 0.01)": lambda o: lr_scheduler.CosineAnnealingLR(o, 10, 0.01),
    "warmup_schedule(cosine_schedule(0.2, 6), 4)": warm_cosine,
    "chain_schedule([0.2, 0.1, 0.05], [2, 7])": lambda o: lr_scheduler.MultiStepLR(o, [2, 7], 0.5),
}


@pytest.mark.parametrize("ours", SCHEDULES)
def test_schedule(nnl, ours):
    def make_step(model):
        sgd = optim.SGD(model.parameters(), 0.2)
        schedule = SCHEDULES[ours](sgd)
        return lambda closure: (sgd.step(closure), schedule.step())

    compare(nnl, f"Sgd({ours})", make_step)


def test_noam(nnl):
    """Equation 3 of "Attention is all you need", whose steps count from 1."""
    rates = nnl.apply("fn f() { return tensor([noam_schedule(512, 4)(i) for i in 0..9]) }")
    steps = np.arange(1, 10)
    assert_close(rates, np.minimum(steps**-0.5, steps * 4**-1.5) / math.sqrt(512), 1e-6)
