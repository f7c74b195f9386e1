/** The anywidget host: a small loader. The viewer arrives once per kernel, in the asset widget. */
import type { AnyWidget } from "@anywidget/types";
import { whileKernelLives } from "./kernelLifetime";
import { importViewer, type Viewer } from "./loadViewer";
import { connect, offerLink, type Traits } from "./widgetLink";

const page = globalThis as { jitscopeViewers?: Map<string, Promise<Viewer>> };

/** One viewer, and so one layout worker, for all the asset widgets that carry the same bundle. */
function viewerOf(gzip: string): Promise<Viewer> {
  page.jitscopeViewers ??= new Map();
  const viewer = page.jitscopeViewers.get(gzip) ?? importViewer(gzip);
  page.jitscopeViewers.set(gzip, viewer);
  return viewer;
}

/** VS Code's Jupyter extension may put widgets on white in any theme (vscode-jupyter#7161). */
function clearBackground(element: HTMLElement): void {
  const white = element.parentElement;
  if (!white?.classList.contains("cell-output-ipywidget-background")) return;
  white.style.setProperty("background", "transparent", "important");
  clearBackground(white);
}

/** marimo's editor cuts an output off at 610 px, and the explorer has its own handle for that. */
function liftHeightLimit(element: HTMLElement, until: AbortSignal): void {
  const { host } = element.getRootNode() as Partial<ShadowRoot>;
  const area = host?.localName === "marimo-anywidget" && host.closest<HTMLElement>(".output-area");
  if (!area) return;
  area.style.maxHeight = "none";
  until.addEventListener("abort", () => area.style.removeProperty("max-height"));
}

const widget: AnyWidget<Traits> = {
  // This runs even when a host's renderer draws the output instead of `render`.
  initialize({ model, signal }) {
    const lives = whileKernelLives(model.widget_manager, signal);
    offerLink({ model, signal: lives });
  },

  async render({ model, el, signal, host }) {
    const lives = whileKernelLives(model.widget_manager, signal);
    const assets = await host.getModel<{ gzip: string; template: string }>(model.get("_assets"));
    const parts = { template: assets.get("template"), viewer: assets.get("gzip") };
    const { mount } = await viewerOf(parts.viewer);
    if (signal.aborted) return;
    clearBackground(el);
    liftHeightLimit(el, signal);
    const view = mount(
      el,
      { ...model.get("_payload"), cell: model.get("_cell") },
      { pageParts: async () => parts },
    );
    connect(view, { model, signal: lives }, signal);
    signal.addEventListener("abort", () => view.dispose());
  },
};

export default widget;
