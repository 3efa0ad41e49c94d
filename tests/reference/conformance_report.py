"""Writes the list of the cases that do not pass, and the page about operators.

.ci/with-python peers python tests/reference/conformance_report.py
"""

import tempfile
from collections import Counter, defaultdict

import onnx
from onnx import helper

from conformance import all_cases, passes, run_cases
from harness import ROOT, Nnl

MISSES = ROOT / "tests/reference/conformance_misses.txt"
PAGE = ROOT / "docs/onnx-operators.md"
MARK = "<!-- The rest is written by tests/reference/conformance_report.py. -->\n"


def misses(results):
    lines = [f"{r.name} {r.state} {r.detail}".strip() for r in results if r.state != "passed"]
    return "".join(f"{line}\n" for line in lines)


def is_known(nnl, schema):
    """Whether nnl has this version of an operator, even if it finds fault with a bare node."""
    inputs = [f"x{i}" for i in range(schema.min_input)]
    values = [helper.make_tensor_value_info(name, 1, None) for name in [*inputs, "y"]]
    node = helper.make_node(schema.name, inputs, ["y"], domain=schema.domain)
    graph = helper.make_graph([node], "probe", values[:-1], values[-1:])
    opset = helper.make_opsetid(schema.domain, schema.since_version)
    onnx.save(helper.make_model(graph, opset_imports=[opset]), nnl.folder / "probe.onnx")
    try:
        nnl("tree", "probe.onnx")
    except AssertionError as error:
        return f"(opset {schema.since_version}) at " not in str(error)
    return True


def first_opsets():
    """For each operator, the opset from which nnl has it, or None."""
    versions = defaultdict(list)
    for schema in onnx.defs.get_all_schemas_with_history():
        versions[schema.domain, schema.name].append(schema)
    with tempfile.TemporaryDirectory() as folder:
        for key, schemas in sorted(versions.items()):
            schemas.sort(key=lambda schema: schema.since_version)
            yield key, next((s.since_version for s in schemas if is_known(Nnl(folder), s)), None)


def operator_row(domain, name, opset, results):
    own = [r for r in results if name in r.operators and r.kind != "whole models"]
    reasons = sorted({r.detail or r.state for r in own if r.state != "passed"} - {name})
    if sum(reason.startswith(("float", "int", "uint")) for reason in reasons) > 1:
        reasons = [r for r in reasons if not r.startswith(("float", "int", "uint"))]
        reasons.append("8-bit floats and smaller")
    cases = f"{passes(own)} of {len(own)}" if own else "none"
    shown = f"{domain}.{name}" if domain else name
    return f"| {shown} | {opset or 'no'} | {cases} | {', '.join(reasons) if opset else ''} |"


def page(results):
    nodes = [result for result in results if result.kind != "whole models"]
    groups = {kind: [r for r in nodes if r.kind == kind] for kind, _ in
              Counter(result.kind for result in nodes).most_common()}  # fmt: skip
    groups["**all node cases**"] = nodes
    groups["small whole models"] = [result for result in results if result.kind == "whole models"]
    lines = [
        f"\n## The cases of onnx {onnx.__version__}\n",
        "| cases | pass | of |",
        "|---|--:|--:|",
    ]
    lines += [f"| {kind} | {passes(own):,} | {len(own):,} |" for kind, own in groups.items()]
    lines += ["\n## Each operator\n", "A node case counts for every operator in it.\n"]
    lines += ["| operator | from opset | cases that pass | the others |", "|---|--:|--:|---|"]
    for (domain, name), opset in first_opsets():
        lines.append(operator_row(domain, name, opset, results))
    return PAGE.read_text().partition(MARK)[0] + MARK + "".join(f"{line}\n" for line in lines)


def main():
    results = run_cases(all_cases())
    wrong = [result.name for result in results if result.state == "wrong"]
    if wrong:
        raise SystemExit(f"mend these first: {' '.join(wrong)}")
    MISSES.write_text(misses(results))
    PAGE.write_text(page(results))


if __name__ == "__main__":
    main()
