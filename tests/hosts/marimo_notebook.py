# ruff: noqa: B018
"""The notebook of test_marimo.py. A cell's last expression is its output."""

import marimo

app = marimo.App(width="full")


@app.cell
def _():
    import marimo as mo
    import torch

    import jitscope

    return jitscope, mo, torch


@app.cell
def _(mo):
    again = mo.ui.button(label="Show it again")
    light = mo.ui.run_button(label="Select the kernel")
    mo.hstack([again, light])
    return again, light


@app.cell
def _(jitscope, torch):
    def wave(x):
        return x.exp().tanh().sin()

    report = jitscope.capture(build=False).explore(wave, torch.randn(64))
    return (report,)


@app.cell
def _(again, report):
    again
    report
    return


@app.cell
def _(jitscope, mo, report):
    widget = jitscope.Explorer(report)
    explorer = mo.ui.anywidget(widget)
    explorer
    return explorer, widget


@app.cell
def _(explorer, mo):
    mo.md(f"Selected: {getattr(explorer.selection, 'name', None)}")
    return


@app.cell
def _(light, report, widget):
    if light.value:
        widget.selection = report.kernels[0]
    return


@app.cell
def _(jitscope, torch):
    def noisy(x):
        y = x.sin()
        print(end="")
        return y.cos()

    jitscope.Explorer(jitscope.capture(build=False, target="sm_90").explore(noisy, torch.randn(64)))
    return
